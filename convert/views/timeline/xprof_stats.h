#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/link/ops.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::views {

// An event's own stats as XProf's trace viewer shows them. For an XSpace those are the stored ones.
// For a plane that states facts, they are its arguments, then its facts and its op under XProf's
// names. Nothing computes with these. For one thread; results are valid until the next call.
class XProfStats {
 public:
  XProfStats(const Capture& capture, const Plane& plane);

  std::span<const Stat> Read(Row row);
  // What the tracer of an XSpace would call the event; empty if that is its type's name.
  std::string_view TracerName(Row row);

 private:
  void AddKeys(KeyStats stats);
  void AddLoader(Row row);
  void AddWork(Row row, EventRole role);
  void AddOp(Row row);
  void AddNumber(std::string_view name, std::optional<int64_t> value);
  void AddText(std::string_view name, std::string text);

  const Plane& plane_;
  const link::OpColumn ops_;
  StatReader reader_;
  std::vector<Stat> stats_;
  std::deque<std::string> texts_;
  std::string tracer_name_;
  std::vector<int64_t> stage_ids_;  // By type, made on first use.
};

}  // namespace xplainer::views
