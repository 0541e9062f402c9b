#include "convert/emit/json_writer.h"
#include "convert/render/drawing.h"

namespace xplainer::render {
namespace {

void WriteItem(const views::Excerpt& excerpt, const views::Excerpt::Item& item,
               emit::JsonWriter& json) {
  json.BeginObject().Key("name").Text(item.name).Key("op").Text(item.op);
  json.Key("shape").Text(item.text.shape).Key("scope").Text(item.text.scope);
  json.Key("source").Text(item.text.source).Key("attributes").BeginObject();
  for (const auto& [name, value] : item.text.attributes) json.Key(name).Text(value);
  json.EndObject().Key("constants").Texts(item.constants);
  json.Key("hidden_neighbours").Int(static_cast<int64_t>(item.hidden_neighbours));
  if (item.box) json.Key("parent").Text(excerpt.items[*item.box].name);
  json.EndObject();
}

}  // namespace

void WriteGraphJson(const views::Excerpt& excerpt, Sink& sink) {
  emit::JsonWriter json(sink);
  json.BeginObject().Key("module").Text(excerpt.graph_name);
  json.Key("computation").Text(excerpt.group_name);
  if (excerpt.center) json.Key("center").Text(excerpt.items[*excerpt.center].name);
  json.Key("omitted").Int(static_cast<int64_t>(excerpt.omitted)).Key("nodes").BeginArray();
  for (const views::Excerpt::Item& item : excerpt.items) WriteItem(excerpt, item, json);
  json.EndArray().Key("edges").BeginArray();
  for (const views::Excerpt::Item& item : excerpt.items) {
    for (const views::Excerpt::Input& input : item.inputs) {
      json.BeginObject().Key("from").Text(excerpt.items[input.item].name).Key("to").Text(item.name);
      json.Key("operand").Int(static_cast<int64_t>(input.operand)).EndObject();
    }
  }
  json.EndArray().EndObject();
}

}  // namespace xplainer::render
