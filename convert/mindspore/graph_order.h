#pragma once

#include <string>

#include "convert/mindspore/python_text.h"
#include "xspace/import/mindspore/graph_file.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {

// The serialized ModelProto, with nodes and constants ordered and named as MindSpore dumps them.
// Nodes that the output does not depend on follow the others. Throws on a cycle or a repeated name.
std::string OrderedGraph(const GraphFile& file, ResultDialect dialect, Notes& notes);

}  // namespace xplainer::mindspore
