#pragma once

// MindSpore's graph files: a ModelProto, or a bare GraphProto.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/base/byte_source.h"

namespace xplainer::mindspore {

class ModelProto;

struct GraphFile {
  std::string path;
  std::string name;  // "lenet" for ms_output_lenet.pb and for lenet.pb.
  std::shared_ptr<const ModelProto> model;
};

// What a capture carries beside the Graphs that the viewer draws.
struct GraphFiles {
  std::vector<GraphFile> files;
};

bool LooksLikeGraph(std::string_view head);
GraphFile ReadGraphFile(const std::shared_ptr<const ByteSource>& source);

}  // namespace xplainer::mindspore
