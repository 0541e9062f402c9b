#include "convert/emit/json_writer.h"

#include <cmath>

#include "xspace/base/text.h"

namespace xplainer::emit {
namespace {

constexpr size_t kFlushBytes = 64 << 10;

}  // namespace

JsonWriter::JsonWriter(Sink& sink) : sink_(sink), writer_(buffer_) {}

JsonWriter& JsonWriter::BeginObject() {
  writer_.StartObject();
  return *this;
}

JsonWriter& JsonWriter::EndObject() {
  writer_.EndObject();
  return AfterValue();
}

JsonWriter& JsonWriter::BeginArray() {
  writer_.StartArray();
  return *this;
}

JsonWriter& JsonWriter::EndArray() {
  writer_.EndArray();
  return AfterValue();
}

JsonWriter& JsonWriter::Key(std::string_view key) { return Text(key); }

JsonWriter& JsonWriter::Text(std::string_view text) {
  quoted_.clear();
  return Raw(quoted_.Text(text).view());
}

JsonWriter& JsonWriter::TextOrNull(std::string_view text) {
  return text.empty() ? Null() : Text(text);
}

JsonWriter& JsonWriter::Texts(std::span<const std::string> texts) {
  BeginArray();
  for (const std::string& text : texts) Text(text);
  return EndArray();
}

JsonWriter& JsonWriter::Int(int64_t value) {
  writer_.Int64(value);
  return AfterValue();
}

JsonWriter& JsonWriter::IntOrNull(std::optional<int64_t> value) {
  return value ? Int(*value) : Null();
}

JsonWriter& JsonWriter::Double(double value) {
  return std::isfinite(value) ? Raw(ShortestDecimal(value)) : Null();
}

JsonWriter& JsonWriter::DoubleOrNull(std::optional<double> value) {
  return value ? Double(*value) : Null();
}

JsonWriter& JsonWriter::Bool(bool value) {
  writer_.Bool(value);
  return AfterValue();
}

JsonWriter& JsonWriter::Null() {
  writer_.Null();
  return AfterValue();
}

JsonWriter& JsonWriter::Raw(std::string_view json) {
  // The writer would copy byte by byte, so it adds only the comma or colon before the text.
  writer_.RawValue("", 0, rapidjson::kStringType);
  if (json.size() < kFlushBytes) {
    json.copy(buffer_.Push(json.size()), json.size());
    return AfterValue();
  }
  Flush();
  sink_.Write(json);
  return *this;
}

JsonWriter& JsonWriter::AfterValue() {
  if (buffer_.GetSize() >= kFlushBytes || writer_.IsComplete()) Flush();
  return *this;
}

void JsonWriter::Flush() {
  if (buffer_.GetSize() > 0) sink_.Write({buffer_.GetString(), buffer_.GetSize()});
  buffer_.Clear();
}

std::string JsonOf(absl::FunctionRef<void(JsonWriter&)> write) {
  StringSink sink;
  JsonWriter json(sink);
  write(json);
  return std::move(sink.text());
}

}  // namespace xplainer::emit
