#include "convert/session/parse_stored.h"

#include "google/protobuf/stubs/logging.h"
#include "xspace/base/error.h"

namespace xplainer {

void ParseStored(const ByteSource& file, google::protobuf::Message& message) {
  const google::protobuf::LogSilencer silencer;
  if (file.size() > INT32_MAX || !message.ParseFromString(file.Copy({0, file.size()}))) {
    throw InputError(file.path(), "damaged: not a serialized " + message.GetDescriptor()->name());
  }
}

}  // namespace xplainer
