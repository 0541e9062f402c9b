#include "convert/mindspore/step_table.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"

namespace xplainer::mindspore {
namespace {

bool IsListed(const Collective& collective, ResultDialect dialect) {
  return dialect == ResultDialect::k2020 || collective.tags_match;
}

std::string NameOf(const Collective& collective, ResultDialect dialect) {
  if (dialect == ResultDialect::k2020) {
    return absl::StrCat("stream_", collective.stream, "_parallel_", collective.index);
  }
  return absl::StrCat("stream_", collective.stream, "_", collective.index, "_",
                      collective.type.empty() ? "parallel" : collective.type);
}

template <typename T>
void AddCollective(const T& start, const T& end, const T& duration, ResultDialect dialect,
                   std::vector<T>& cells) {
  if (dialect == ResultDialect::k2020) {
    cells.insert(cells.end(), {start, end, duration});
  } else {
    cells.insert(cells.end(), {duration, start, end});
  }
}

// All but the step's number.
std::vector<int64_t> Ticks(const Step& step, const CollectiveColumns& columns,
                           ResultDialect dialect) {
  std::vector<int64_t> ticks = {step.start,
                                step.end,
                                step.end - step.start,
                                step.forward_start,
                                step.backward_end,
                                step.forward_start - step.start,
                                step.backward_end - step.forward_start,
                                step.end - step.backward_end};
  for (const Collective* collective : columns.Of(step)) {
    const int64_t start = collective != nullptr ? collective->start : 0;
    const int64_t end = collective != nullptr ? collective->end : 0;
    AddCollective(start, end, end - start, dialect, ticks);
  }
  return ticks;
}

}  // namespace

CollectiveColumns::CollectiveColumns(std::span<const Step> steps, ResultDialect dialect)
    : dialect_(dialect) {
  if (steps.empty()) return;
  for (const Collective& collective : steps[0].collectives) {
    if (IsListed(collective, dialect)) names_.push_back(NameOf(collective, dialect));
  }
}

std::vector<const Collective*> CollectiveColumns::Of(const Step& step) const {
  absl::flat_hash_map<std::string, const Collective*> by_name;
  for (const Collective& collective : step.collectives) {
    if (IsListed(collective, dialect_)) by_name[NameOf(collective, dialect_)] = &collective;
  }
  std::vector<const Collective*> collectives;
  collectives.reserve(names_.size());
  for (const std::string& name : names_) collectives.push_back(by_name[name]);
  return collectives;
}

void WriteStepTable(std::span<const Step> steps, ResultDialect dialect, BufferedWriter& out) {
  const CollectiveColumns columns(steps, dialect);
  std::vector<std::string> header = {"step_num", "start_point", "end_point",          "total",
                                     "fp_point", "bp_point",    "iteration_interval", "fp_and_bp",
                                     "tail"};
  for (const std::string& name : columns.names()) {
    AddCollective(name + "_start_point", name + "_end_point", name, dialect, header);
  }
  AddCsvRow(out, header);

  // The mean leaves out the first step, which warms up.
  std::vector<__int128> sums(header.size() - 1);
  for (const Step& step : steps) {
    const std::vector<int64_t> ticks = Ticks(step, columns, dialect);
    out.Add(step.number, ",", absl::StrJoin(ticks, ","), "\r\n");
    if (&step == steps.data()) continue;
    for (size_t column = 0; column < ticks.size(); ++column) sums[column] += ticks[column];
  }
  const int64_t count = std::ssize(steps) - 1;
  out.Add(count > 0 ? "-" : "0");
  for (const __int128 sum : sums) {
    out.Add(",", static_cast<int64_t>(count > 0 ? RoundedQuotient(sum, count) : 0));
  }
  out.Add("\r\n");
}

}  // namespace xplainer::mindspore
