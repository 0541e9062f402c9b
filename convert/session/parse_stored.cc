#include <memory>
#include <vector>

#include "convert/session/stored_summary.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/stubs/logging.h"
#include "xspace/base/error.h"

namespace xplainer::session {
namespace {

using google::protobuf::Any;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A type that is unknown here is never unpacked.
bool Unpacks(const Any& any) {
  const std::string name = any.type_url().substr(any.type_url().rfind('/') + 1);
  const auto* type =
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
  if (type == nullptr) return true;
  const std::unique_ptr<Message> content(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
  return content->ParseFromString(any.value());
}

bool MayHoldAny(const Message& message) {
  const google::protobuf::FileDescriptor& schema = *message.GetDescriptor()->file();
  for (int i = 0; i < schema.dependency_count(); ++i) {
    if (schema.dependency(i) == Any::descriptor()->file()) return true;
  }
  return false;
}

// Parsing a message does not look inside its Any fields.
bool AllUnpack(const Message& message) {
  if (const auto* any = google::protobuf::DynamicCastToGenerated<Any>(&message))
    return Unpacks(*any);
  if (!MayHoldAny(message)) return true;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated() && !AllUnpack(reflection.GetMessage(message, field))) return false;
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      if (!AllUnpack(reflection.GetRepeatedMessage(message, field, i))) return false;
    }
  }
  return true;
}

}  // namespace

void ParseStored(const ByteSource& file, Message& message) {
  const google::protobuf::LogSilencer silencer;
  if (file.size() > INT32_MAX || !message.ParseFromString(file.Copy({0, file.size()})) ||
      !AllUnpack(message)) {
    throw InputError(file.path(), "damaged: not a serialized " + message.GetDescriptor()->name());
  }
}

}  // namespace xplainer::session
