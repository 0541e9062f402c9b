#pragma once

#include <cstdint>

#include "xspace/base/sink.h"

namespace google::protobuf {
class Message;
}

namespace xplainer::emit {

class JsonWriter;

enum class ProtoDefaults : uint8_t { kPrint, kOmit };

// Standard proto3 JSON, streamed, with map keys in order. The library's own printer holds the whole
// text in memory and orders maps differently from run to run.
void WriteProtoJson(const google::protobuf::Message& message, ProtoDefaults defaults, Sink& sink);
void WriteProtoJson(const google::protobuf::Message& message, ProtoDefaults defaults,
                    JsonWriter& json);

// The members of the message's object, without the braces and the field of that number.
void WriteProtoMembers(const google::protobuf::Message& message, ProtoDefaults defaults,
                       int omitted_field, JsonWriter& json);

}  // namespace xplainer::emit
