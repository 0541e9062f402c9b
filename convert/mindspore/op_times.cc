#include "convert/mindspore/op_times.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "convert/mindspore/tables.h"
#include "xspace/base/text.h"

namespace xplainer::mindspore {
namespace {

// A double as it is printed: `units` / 10^`places`.
struct Decimal {
  __int128 units = 0;
  int places = 0;

  static Decimal Printed(double value) {
    using Halves = std::pair<std::string, std::string>;
    const Halves scientific = absl::StrSplit(ShortestDecimal(value), 'e');
    const Halves digits = absl::StrSplit(scientific.first, '.');
    int64_t units = 0;
    int exponent = 0;
    if (!absl::SimpleAtoi(digits.first + digits.second, &units)) return {};
    if (!absl::SimpleAtoi(scientific.second, &exponent)) exponent = 0;
    return {units, static_cast<int>(digits.second.size()) - exponent};
  }

  Decimal WithPlaces(int wanted) const {
    Decimal scaled = *this;
    for (; scaled.places < wanted; ++scaled.places) scaled.units *= 10;
    for (; scaled.places > wanted; --scaled.places) scaled.units /= 10;
    return scaled;
  }

  std::string Text() const {
    std::string digits =
        absl::StrFormat("%0*d", places + 1, absl::int128(units < 0 ? -units : units));
    if (places > 0) digits.insert(digits.size() - places, ".");
    return units < 0 ? "-" + digits : digits;
  }
};

// As many places as leave room in 128 bits for any sum of the averages, and for its percentage.
int MostPlaces(const std::vector<OpTimes::TimedOp>& ops) {
  constexpr int kMostDigits = 33;
  double bound = 1;
  for (const OpTimes::TimedOp& timed : ops) bound += std::abs(timed.average_ms);
  return kMostDigits - static_cast<int>(std::ceil(std::log10(bound)));
}

}  // namespace

OpTimes::OpTimes(const Job& job) {
  struct Totals {
    TaskKey first_task;
    int64_t first_task_runs = 0;
    double ms = 0;
  };
  std::vector<Totals> totals;
  std::vector<std::optional<uint32_t>> positions(job.framework.ops.size());
  runs_.reserve(job.executions.size());
  for (const Execution& execution : job.executions) {
    std::optional<uint32_t>& position = positions[execution.op];
    if (!position) {
      position = ops_.size();
      ops_.push_back({&job.framework.ops[execution.op], execution.stream});
      totals.push_back({execution.key});
    }
    Totals& total = totals[*position];
    total.ms += TicksToMs(execution.duration);
    total.first_task_runs += execution.key == total.first_task ? 1 : 0;
    runs_.push_back({*position, execution.start, execution.duration});
  }
  for (size_t i = 0; i < ops_.size(); ++i) {
    ops_[i].average_ms = totals[i].ms / static_cast<double>(totals[i].first_task_runs);
  }
  std::ranges::stable_sort(runs_, {},
                           [](const Run& run) { return std::pair(run.start, run.timed_op); });
}

std::optional<int64_t> OpTimes::FirstTick() const {
  const auto first = std::ranges::find_if(runs_, [&](const Run& run) {
    return !ops_[run.timed_op].op->full_name.starts_with("assign");
  });
  return first != runs_.end() ? std::optional(first->start) : std::nullopt;
}

double OpTimes::TotalMs() const {
  double total_ms = 0;
  for (const TimedOp& timed : ops_) total_ms += timed.average_ms;
  return total_ms;
}

void OpTimes::WriteComputeTimes(BufferedWriter& out) const {
  out.Add(Banner("op compute time"), "op_name       compute_time(ms) stream_id\n",
          "------------  ---------------  ---------\n");
  for (const TimedOp& timed : ops_) {
    out.Add(timed.op->full_name, " ", ShortestDecimal(timed.average_ms), "  ", timed.stream, "\n");
  }
  if (!ops_.empty()) out.Add("total op  ", ShortestDecimal(TotalMs()), " 0\n");
}

void OpTimes::WriteExecutions(BufferedWriter& out) const {
  out.Add("op_name, stream_id, start_time(ms), duration(ms)\n");
  for (const Run& run : runs_) {
    const TimedOp& timed = ops_[run.timed_op];
    out.Add(timed.op->full_name, ",", timed.stream, ",", ShortestDecimal(TicksToMs(run.start)), ",",
            ShortestDecimal(TicksToMs(run.duration)), "\n");
  }
}

void OpTimes::WriteFirstTick(BufferedWriter& out) const {
  const std::optional<int64_t> tick = FirstTick();
  out.Add(tick ? ShortestDecimal(static_cast<double>(*tick)) : "inf");
}

void OpTimes::WriteDetailTable(BufferedWriter& out) const {
  AddCsvRow(out, {"full_op_name", "execution_time"});
  for (const TimedOp& timed : ops_) {
    AddCsvRow(out, {timed.op->full_name, ShortestDecimal(timed.average_ms)});
  }
}

void OpTimes::WriteTypeTable(BufferedWriter& out) const {
  struct Row {
    std::string_view type;
    Decimal ms;
    int64_t op_count = 0;
  };
  const int most_places = MostPlaces(ops_);
  std::vector<Row> rows;
  absl::flat_hash_map<std::string_view, size_t> positions;
  for (const TimedOp& timed : ops_) {
    const auto [position, added] = positions.try_emplace(timed.op->type, rows.size());
    if (added) rows.push_back({timed.op->type});
    Row& row = rows[position->second];
    const Decimal average = Decimal::Printed(timed.average_ms);
    const int places = std::min(std::max(row.ms.places, average.places), most_places);
    row.ms = {row.ms.WithPlaces(places).units + average.WithPlaces(places).units, places};
    ++row.op_count;
  }

  AddCsvRow(out, {"op_type", "execution_time", "execution_frequency", "percent"});
  const __int128 total = Decimal::Printed(TotalMs()).WithPlaces(most_places).units;
  for (const Row& row : rows) {
    const __int128 scaled = row.ms.WithPlaces(most_places).units * 100 * 100;
    const Decimal percent = {total != 0 ? RoundedQuotient(scaled, total) : 0, 2};
    AddCsvRow(out,
              {std::string(row.type), row.ms.Text(), absl::StrCat(row.op_count), percent.Text()});
  }
}

}  // namespace xplainer::mindspore
