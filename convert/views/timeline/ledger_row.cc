#include "convert/views/timeline/ledger_row.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "convert/views/ledger_stretches.h"

namespace xplainer::views {
namespace {

using LedgerSpan = std::span<const LedgerStretches::Stretch>;

// Every window of a timeline needs it, so it is kept with the capture. The run has steps.
struct BusiestLedger {
  explicit BusiestLedger(const Capture& capture)
      : stretches(capture.Cached<run::Run>(), capture.Cached<run::Run>().busiest()),
        communicates(stretches.communicates()) {}

  size_t MemoryBytes() const { return stretches.all().size() * sizeof(LedgerStretches::Stretch); }

  LedgerStretches stretches;
  bool communicates;
};

// How many of the first stretches are drawn as one: short ones that touch, up to a step's length.
size_t CountDrawnAsOne(LedgerSpan stretches, int64_t step_ps) {
  size_t count = 1;
  for (; count < stretches.size(); ++count) {
    const TimeSpan next = stretches[count].span;
    const bool is_full = next.start_ps - stretches[0].span.start_ps >= step_ps;
    if (is_full || next.duration_ps() >= step_ps) break;
    if (next.start_ps != stretches[count - 1].span.end_ps) break;
  }
  return count;
}

LedgerRow::Stretch Mixed(LedgerSpan stretches) {
  std::array<int64_t, StepPart_ARRAYSIZE> part_ps = {};
  for (const auto& stretch : stretches) part_ps[stretch.part] += stretch.span.duration_ps();
  return {.span = {stretches.front().span.start_ps, stretches.back().span.end_ps},
          .part = static_cast<StepPart>(std::ranges::max_element(part_ps) - part_ps.begin()),
          .is_mixed = true};
}

// The ledger cuts its time at every piece of work, and a row only where the part or place changes.
void AppendJoined(LedgerRow::Stretch next, std::vector<LedgerRow::Stretch>& stretches) {
  const auto meaning = [](const LedgerRow::Stretch& each) {
    return std::tie(each.part, each.is_mixed, each.place, each.source);
  };
  if (!stretches.empty() && stretches.back().span.end_ps == next.span.start_ps &&
      meaning(stretches.back()) == meaning(next)) {
    stretches.back().span.end_ps = next.span.end_ps;
  } else {
    stretches.push_back(std::move(next));
  }
}

}  // namespace

std::optional<LedgerRow> LedgerRowOf(const TraceView& view, size_t host, TimeSpan window,
                                     absl::FunctionRef<const job::Job&()> job) {
  const TraceHost& shown = view.hosts[host];
  const auto& run = shown.capture->Cached<run::Run>();
  if (run.steps().all().empty()) return std::nullopt;
  const std::span<const Process> processes = shown.timeline().processes();
  const auto process = std::ranges::find(processes, run.busiest().plane, &Process::plane);
  if (process == processes.end()) return std::nullopt;
  const auto& [ledger, communicates] = shown.capture->Cached<BusiestLedger>();
  std::vector<LedgerStretches::Stretch> with_waiting;
  if (communicates) with_waiting = ledger.WithWaiting(job());
  const LedgerSpan all = communicates ? LedgerSpan(with_waiting) : LedgerSpan(ledger.all());

  LedgerRow row = {.host = host, .process = &*process};
  const TimeSpan own = shown.OnOwnClock(window);
  const auto end_ps = [](const LedgerStretches::Stretch& each) { return each.span.end_ps; };
  LedgerSpan rest = {std::ranges::lower_bound(all, own.start_ps, {}, end_ps), all.end()};
  while (!rest.empty() && rest[0].span.start_ps <= own.end_ps) {
    const size_t count = CountDrawnAsOne(rest, view.step_ps);
    const Delay& place = ledger.PlaceOf(rest[0]);
    AppendJoined(
        count > 1 ? Mixed(rest.first(count))
                  : LedgerRow::Stretch{rest[0].span, rest[0].part, place.where(), place.source()},
        row.stretches);
    rest = rest.subspan(count);
  }
  return row;
}

}  // namespace xplainer::views
