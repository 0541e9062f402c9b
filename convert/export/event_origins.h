#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/ops.h"
#include "xspace/model/capture.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::exports {

// Where in the program an event comes from. Each part is empty if it is unknown.
struct EventOrigin {
  std::string scope;   // "encoder/layer_1"
  std::string op;      // "dot_general", "MatMul", "aten::addmm"
  std::string source;  // "model.py:12"
};

// Numbers the distinct origins of one plane's events. For one thread; fastest when rows ascend.
class EventOrigins {
 public:
  EventOrigins(const Capture& capture, const Plane& plane);

  // Numbers count up from 0 in order of first use.
  uint32_t NumberOf(Row row);
  EventOrigin Describe(Row row);

 private:
  std::string_view OwnSource(Row row);

  const Capture& capture_;
  const Plane& plane_;
  const link::OpColumn ops_;
  std::optional<StatReader> stat_reader_;  // Only if events may store a source.
  absl::flat_hash_map<std::array<uint64_t, 4>, uint32_t> numbers_;
};

}  // namespace xplainer::exports
