#include "xspace/import/mindspore/graph_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "protos/mindspore_graph.pb.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/text.h"
#include "xspace/base/wire.h"
#include "xspace/import/folder/copy_marks.h"

namespace xplainer::mindspore {
namespace {

using wire::kBytes;
using wire::kVarint;
using wire::Tag;

bool IsWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isgraph);
}

// An XSpace starts alike, but where a node has its op type a plane has a line, which is not text.
bool StartsWithNode(wire::Reader& reader) {
  uint64_t node_bytes = 0;
  while (node_bytes == 0) {
    if (!reader.Accept(Tag(GraphProto::kNodeFieldNumber, kBytes))) return false;
    node_bytes = reader.Varint();
  }
  while (reader.Accept(Tag(NodeProto::kInputFieldNumber, kBytes))) reader.Bytes();
  return reader.Accept(Tag(NodeProto::kNameFieldNumber, kBytes)) && !reader.Bytes().empty() &&
         reader.Accept(Tag(NodeProto::kOpTypeFieldNumber, kBytes)) && IsWord(reader.Bytes());
}

std::string NameOfFile(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  name = absl::StripSuffix(imports::WithoutCompression(name), ".pb");
  name = absl::StripPrefix(name, "ms_output_");
  return name.empty() ? "graph" : ValidUtf8(name);
}

}  // namespace

bool LooksLikeGraph(std::string_view head) {
  try {
    wire::Reader reader(head);
    if (!reader.Accept(Tag(ModelProto::kIrVersionFieldNumber, kVarint)))
      return StartsWithNode(reader);
    if (reader.Varint() != 1) return false;
    if (reader.Accept(Tag(ModelProto::kDomainFieldNumber, kBytes))) reader.Bytes();
    if (reader.Accept(Tag(ModelProto::kModelVersionFieldNumber, kVarint))) reader.Varint();
    if (!reader.Accept(Tag(ModelProto::kGraphFieldNumber, kBytes))) return false;
    reader.Varint();
    // A graph that only returns a parameter has no nodes.
    if (reader.Accept(Tag(GraphProto::kNameFieldNumber, kBytes))) return IsWord(reader.Bytes());
    return StartsWithNode(reader);
  } catch (const wire::Malformed&) {
    return false;
  }
}

GraphFile ReadGraphFile(const std::shared_ptr<const ByteSource>& source) {
  const std::shared_ptr<const ByteSource> content = Inflated(source);
  const std::string& path = source->path();
  if (content->size() == 0) throw InputError(path, "the graph file is empty");
  if (content->size() > INT32_MAX) throw InputError(path, "a graph file cannot exceed 2 GiB");
  const std::string bytes = content->Copy({0, content->size()});
  const auto model = std::make_shared<ModelProto>();
  const bool is_bare = bytes[0] == Tag(GraphProto::kNodeFieldNumber, kBytes);
  if (is_bare) model->set_ir_version(1);
  const bool parsed =
      is_bare ? model->mutable_graph()->ParseFromString(bytes) : model->ParseFromString(bytes);
  // The outputs follow the nodes, so a bare graph that was cut between two nodes lacks them.
  if (!parsed || !model->has_graph() || (is_bare && model->graph().outputs().empty())) {
    throw InputError(path, "the MindSpore graph is truncated or damaged");
  }
  return {path, NameOfFile(path), model};
}

}  // namespace xplainer::mindspore
