#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "xspace/import/mindspore/graph_file.h"
#include "xspace/model/graph.h"

namespace xplainer::mindspore {

// Types and values of a graph as people read them: "float16[32,6,28,28]", "(1, 1)".

class TypeProto;
class ValueProto;

std::string TypeText(const TypeProto& type);
// Long tensors and lists are cut short.
std::string ValueText(const ValueProto& value);
std::string TypeOfValue(const ValueProto& value);

struct MeasuredTime {
  int64_t runs = 0;
  double total_us = 0;

  void Add(double duration_us) {
    ++runs;
    total_us += duration_us;
  }
};

// By the op's full name.
using MeasuredTimes = absl::flat_hash_map<std::string, MeasuredTime>;

// The graph as the viewer draws it. Ops go by their own names, such as "Conv2D-op1", where these
// are unique, and otherwise by their numbers.
Graph ViewOf(const GraphFile& file, std::shared_ptr<const MeasuredTimes> times);

}  // namespace xplainer::mindspore
