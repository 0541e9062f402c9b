#pragma once

#include <cstdint>
#include <string_view>

#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "xspace/base/sink.h"

namespace xplainer {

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
  JsonWriter& Int(int64_t value);
  // The shortest form that reads back, such as 1.0; null if not finite.
  JsonWriter& Double(double value);
  JsonWriter& Bool(bool value);
  JsonWriter& Null();
  // A value that is JSON already.
  JsonWriter& Raw(std::string_view json);

 private:
  JsonWriter& AfterValue();

  Sink& sink_;
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_;
};

}  // namespace xplainer
