#pragma once

#include <string>
#include <string_view>

namespace xplainer::inline base {

// Where output goes. Write in pieces of kilobytes: a sink does not buffer.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void Write(std::string_view bytes) = 0;
};

class StringSink final : public Sink {
 public:
  void Write(std::string_view bytes) override { text_.append(bytes); }
  std::string& text() { return text_; }

 private:
  std::string text_;
};

// Writes to a descriptor that someone else owns. `name` is for messages.
class DescriptorSink final : public Sink {
 public:
  DescriptorSink(int descriptor, std::string name)
      : descriptor_(descriptor), name_(std::move(name)) {}
  void Write(std::string_view bytes) override;

 private:
  int descriptor_;
  std::string name_;
};

}  // namespace xplainer::inline base
