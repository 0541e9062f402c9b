#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/run/critical_path.h"
#include "xspace/run/pipeline_ops.h"

namespace xplainer::run {
namespace {

// The tf.data iterator that does the work while the loop waits in `waits`; empty if none does.
std::string_view SlowIterator(const HostCalls& calls, const HostEvents& events,
                              const Pieces& waits) {
  if (events.iterators.empty()) return "";
  const Plane& host = *calls.plane();
  std::vector<int64_t> waited_before_ps = {0};
  for (const Piece& wait : waits) {
    waited_before_ps.push_back(waited_before_ps.back() + wait.span.duration_ps());
  }
  std::map<TypeIndex, int64_t> self_ps;
  OverlapFinder wait_finder(waits);
  for (const WorkRun& iterator : events.iterators) {
    const std::span<const Piece> during = wait_finder.Of(iterator.span);
    if (during.empty()) continue;
    const size_t first = during.data() - waits.data();
    const int64_t time_ps =
        waited_before_ps[first + during.size()] - waited_before_ps[first] -
        std::max<int64_t>(iterator.span.start_ps - during.front().span.start_ps, 0) -
        std::max<int64_t>(during.back().span.end_ps - iterator.span.end_ps, 0);
    AddSaturating(self_ps[iterator.type], time_ps);
    const Row parent = calls.nesting().parent(iterator.row);
    if (parent != kNoRow && calls.SpecialOf(parent) == vocabulary::Special::kIterator) {
      AddSaturating(self_ps[host.events.type[parent]], -time_ps);
    }
  }
  int64_t most_ps = 1;
  for (const auto& [type, time_ps] : self_ps) most_ps = std::max(most_ps, time_ps);
  // An asynchronous iterator's own time is a wait for those below it, whose names extend its name.
  std::string_view deepest;
  for (const auto& [type, time_ps] : self_ps) {
    const std::string_view name = host.types[type].name;
    if (time_ps >= most_ps - time_ps && name.size() > deepest.size()) deepest = name;
  }
  return deepest;
}

Delay DescribeStage(const Capture& capture, std::string_view iterator) {
  Delay delay;
  delay.set_part(PART_INPUT);
  delay.set_cause(vocabulary::IsParallelStage(iterator) ? Delay::PARALLEL_STAGE
                                                        : Delay::SERIAL_STAGE);
  delay.set_where(absl::StrCat("tf.data's ", iterator.substr(iterator.rfind(':') + 1)));
  const std::vector<std::string> ops = OpsOfStage(capture, iterator);
  if (!ops.empty()) absl::StrAppend(delay.mutable_where(), " of ", absl::StrJoin(ops, " and "));
  delay.set_inside(std::string(iterator));
  return delay;
}

Delay DescribeLoader(const HostCalls& calls, const CallSites& sites, Row call) {
  Delay delay;
  delay.set_part(PART_INPUT);
  if (calls.ChoreOf(call) == vocabulary::Chore::kDataLoader) delay.set_cause(Delay::DATA_LOADER);
  sites.Name(kNoRow, call, delay);
  sites.NameHotPath(call, delay);
  return delay;
}

// `rows` has the loader's call for each of `waits`. On a CPU, its own ops split a call into many.
void ChargeLoaders(const HostCalls& calls, const CallSites& sites, const Pieces& waits,
                   const std::vector<Row>& rows, Ledger& ledger) {
  const EventColumns& events = calls.plane()->events;
  struct Loader {
    std::vector<WorkRun> calls;
    std::vector<size_t> first_waits;  // By call.
  };
  std::map<TypeIndex, Loader> loaders;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i > 0 && rows[i] == rows[i - 1]) continue;
    Loader& loader = loaders[events.type[rows[i]]];
    loader.calls.push_back({events.span(rows[i]), rows[i]});
    loader.first_waits.push_back(i);
  }
  for (const auto& [type, loader] : loaders) {
    for (const CallGroup& group : sites.SplitOffStalls(loader.calls, &waits)) {
      const Ledger::Account account =
          ledger.Open(DescribeLoader(calls, sites, loader.calls[group.longest].row));
      for (const size_t call : group.members) {
        for (size_t i = loader.first_waits[call];
             i < rows.size() && rows[i] == loader.calls[call].row; ++i)
          ledger.ChargeAccount(account, waits[i]);
      }
    }
  }
}

}  // namespace

void ChargeInputWaits(const Capture& capture, const CallSites& sites, Pieces& open,
                      Ledger& ledger) {
  const auto& calls = capture.Cached<HostCalls>();
  const auto& events = capture.Cached<HostEvents>();
  Pieces waits;
  std::vector<Row> rows;
  Carve(open, events.input_waits, [&](const WorkRun& run, Piece piece) {
    waits.push_back(piece);
    rows.push_back(run.row);
  });
  const std::string_view iterator = SlowIterator(calls, events, waits);
  if (iterator.empty()) return ChargeLoaders(calls, sites, waits, rows, ledger);
  const Ledger::Account account = ledger.Open(DescribeStage(capture, iterator));
  for (const Piece& wait : waits) ledger.ChargeAccount(account, wait);
}

}  // namespace xplainer::run
