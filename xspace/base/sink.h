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

// A file that appears whole, on Commit, or not at all. Creates missing folders. A device or pipe,
// such as /dev/stdout, is written directly.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  void Write(std::string_view bytes) override;
  void Commit();

 private:
  enum class Draft : char { kNone, kUnnamed, kNamed };

  std::string path_;
  std::string draft_path_;
  Draft draft_ = Draft::kNone;
  int descriptor_ = -1;
};

}  // namespace xplainer::inline base
