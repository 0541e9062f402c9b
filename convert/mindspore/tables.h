#pragma once

// The results that restate one raw file each.

#include <string>
#include <vector>

#include "convert/mindspore/python_text.h"
#include "xspace/import/mindspore/graph_file.h"
#include "xspace/import/mindspore/input.h"
#include "xspace/import/mindspore/job.h"

namespace xplainer::mindspore {

void WritePipelineTable(const Pipeline& pipeline, BufferedWriter& out);
void WriteFrameworkTable(const Framework& framework, BufferedWriter& out);
void WritePointInfo(const Framework& framework, BufferedWriter& out);
void WriteHwtsText(Slices log, BufferedWriter& out);
void WriteAicpuText(const AicpuLog& log, BufferedWriter& out);
void WriteAicpuTable(const AicpuLog& log, BufferedWriter& out);

// The members of an op's `op_info`, without braces.
std::string TensorMembers(const Op& op);
std::string Banner(std::string_view title);
double TotalMs(const AicpuLog& log);

// The serialized ModelProto, with nodes and constants ordered and named as MindSpore dumps them.
// Nodes that the output does not depend on follow the others. Throws on a cycle or a repeated name.
std::string OrderedGraph(const GraphFile& file, ResultDialect dialect, Notes& notes);

}  // namespace xplainer::mindspore
