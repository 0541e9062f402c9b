#pragma once

#include "google/protobuf/message.h"
#include "xspace/base/byte_source.h"

namespace xplainer {

// Throws if the file is not a serialized message of that type.
void ParseStored(const ByteSource& file, google::protobuf::Message& message);

}  // namespace xplainer
