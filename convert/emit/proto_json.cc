#include "convert/emit/proto_json.h"

#include <map>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "convert/emit/json_writer.h"
#include "google/protobuf/message.h"

namespace xplainer::emit {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// A singular field of a message, or one element of a repeated field.
struct FieldValue {
  const Message& message;
  const FieldDescriptor* field;
  int index = -1;

  template <typename Singular, typename Repeated>
  decltype(auto) Get(Singular singular, Repeated repeated) const {
    const Reflection& reflection = *message.GetReflection();
    return index < 0 ? (reflection.*singular)(message, field)
                     : (reflection.*repeated)(message, field, index);
  }

  // Integers and text as text.
  std::string Text() const {
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return absl::StrCat(Get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      case FieldDescriptor::CPPTYPE_UINT32:
        return absl::StrCat(Get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      case FieldDescriptor::CPPTYPE_INT64:
        return absl::StrCat(Get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
      case FieldDescriptor::CPPTYPE_UINT64:
        return absl::StrCat(Get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      case FieldDescriptor::CPPTYPE_BOOL:
        return Get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? "true" : "false";
      case FieldDescriptor::CPPTYPE_ENUM:
        return Get(&Reflection::GetEnum, &Reflection::GetRepeatedEnum)->name();
      default: {
        std::string text = Get(&Reflection::GetString, &Reflection::GetRepeatedString);
        return field->type() == FieldDescriptor::TYPE_BYTES ? absl::Base64Escape(text) : text;
      }
    }
  }

  const Message& Child() const {
    const Reflection& reflection = *message.GetReflection();
    return index < 0 ? reflection.GetMessage(message, field)
                     : reflection.GetRepeatedMessage(message, field, index);
  }
};

void WriteValue(const FieldValue& value, ProtoDefaults defaults, JsonWriter& json) {
  switch (value.field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      WriteProtoJson(value.Child(), defaults, json);
      break;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      json.Double(value.Get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble));
      break;
    case FieldDescriptor::CPPTYPE_FLOAT:
      json.Double(value.Get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat));
      break;
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_UINT32:
    case FieldDescriptor::CPPTYPE_BOOL:
      json.Raw(value.Text());
      break;
    default:
      json.Text(value.Text());
  }
}

void WriteMap(const Message& message, const FieldDescriptor* field, ProtoDefaults defaults,
              JsonWriter& json) {
  const google::protobuf::Descriptor& entry_type = *field->message_type();
  std::map<std::string, const Message*> entries;
  for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
    const Message& entry = FieldValue{message, field, i}.Child();
    entries[FieldValue{entry, entry_type.map_key()}.Text()] = &entry;
  }
  json.BeginObject();
  for (const auto& [key, entry] : entries) {
    WriteValue({*entry, entry_type.map_value()}, defaults, json.Key(key));
  }
  json.EndObject();
}

bool IsPrinted(const Message& message, const FieldDescriptor* field, ProtoDefaults defaults) {
  if (defaults == ProtoDefaults::kPrint && !field->has_presence()) return true;
  const Reflection& reflection = *message.GetReflection();
  return field->is_repeated() ? reflection.FieldSize(message, field) > 0
                              : reflection.HasField(message, field);
}

}  // namespace

void WriteProtoJson(const Message& message, ProtoDefaults defaults, Sink& sink) {
  JsonWriter json(sink);
  WriteProtoJson(message, defaults, json);
}

void WriteProtoJson(const Message& message, ProtoDefaults defaults, JsonWriter& json) {
  WriteProtoMembers(message, defaults, 0, json.BeginObject());
  json.EndObject();
}

void WriteProtoMembers(const Message& message, ProtoDefaults defaults, int omitted_field,
                       JsonWriter& json) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int number = 0; number < type.field_count(); ++number) {
    const FieldDescriptor* field = type.field(number);
    if (field->number() == omitted_field || !IsPrinted(message, field, defaults)) continue;
    json.Key(field->json_name());
    if (field->is_map()) {
      WriteMap(message, field, defaults, json);
    } else if (field->is_repeated()) {
      json.BeginArray();
      const int size = message.GetReflection()->FieldSize(message, field);
      for (int i = 0; i < size; ++i) WriteValue({message, field, i}, defaults, json);
      json.EndArray();
    } else {
      WriteValue({message, field}, defaults, json);
    }
  }
}

}  // namespace xplainer::emit
