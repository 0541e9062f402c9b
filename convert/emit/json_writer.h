#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "convert/emit/json_text.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "xspace/base/sink.h"

namespace xplainer::emit {

// Streams compact JSON to a sink. Calls chain. Text must be valid UTF-8, as all text from a capture
// is. Everything has reached the sink once the outermost value is complete.
class JsonWriter {
 public:
  explicit JsonWriter(Sink& sink);

  JsonWriter& BeginObject();
  JsonWriter& EndObject();
  JsonWriter& BeginArray();
  JsonWriter& EndArray();
  JsonWriter& Key(std::string_view key);
  JsonWriter& Text(std::string_view text);
  // Null if it is empty.
  JsonWriter& TextOrNull(std::string_view text);
  // An array.
  JsonWriter& Texts(std::span<const std::string> texts);
  JsonWriter& Int(int64_t value);
  JsonWriter& IntOrNull(std::optional<int64_t> value);
  // The shortest form that reads back, such as 1.0; null if not finite.
  JsonWriter& Double(double value);
  JsonWriter& DoubleOrNull(std::optional<double> value);
  JsonWriter& Bool(bool value);
  JsonWriter& Null();
  // A value that is JSON already or, in an array, several with commas between them.
  JsonWriter& Raw(std::string_view json);

 private:
  JsonWriter& AfterValue();
  void Flush();

  Sink& sink_;
  JsonText quoted_;
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_;
};

// The one value that `write` writes, as text.
std::string JsonOf(absl::FunctionRef<void(JsonWriter&)> write);

}  // namespace xplainer::emit
