#include "xspace/run/critical_path.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "xspace/run/accounts.h"
#include "xspace/run/call_sites.h"
#include "xspace/run/device_waits.h"
#include "xspace/run/slow_calls.h"
#include "xspace/run/waits.h"

namespace xplainer::run {
namespace {

struct OfTypes {
  std::vector<uint8_t> is_wanted;  // By type.
  bool operator()(const WorkRun& run) const { return is_wanted[run.type] != 0; }
};

// A view of the runs whose type `matches`. A copy would cost more than what is done with them.
template <typename Matches>
auto RunsWhere(const DeviceWork& device, Matches matches) {
  std::vector<uint8_t> is_match(device.types.size());
  std::ranges::transform(device.types, is_match.begin(), matches);
  std::span<const WorkRun> runs = device.runs;
  if (std::ranges::count(is_match, 1) == 0) runs = {};
  return std::views::filter(runs, OfTypes{std::move(is_match)});
}

auto RunsOf(const DeviceWork& device, StepPart part) {
  return RunsWhere(device, [&](const WorkType& type) { return type.part() == part; });
}

// Each rule takes what it can explain out of `open_`, so their order is their priority.
class CriticalPath {
 public:
  CriticalPath(const Capture& capture, const DeviceWork& device, bool shows_work, Ledger& ledger)
      : capture_(capture),
        device_(device),
        events_(capture.Cached<HostEvents>()),
        calls_(capture.Cached<HostCalls>()),

        sees_device_(shows_work),
        ledger_(ledger),
        accounts_(capture, device, ledger),
        sites_(accounts_.sites()),
        device_waits_(capture, device, accounts_, ledger) {}

  void Follow() && {
    ChargeInOrder();
    if (sites_) NameWhatRunsMeanwhile(calls_, ledger_);
  }

 private:
  void ChargeInOrder() {
    ChargeComputing();
    for (const StepPart part : {PART_COMMUNICATION, PART_COPY, PART_INPUT, PART_HOST}) {
      ChargeWork(part);
    }
    const bool on_host = device_.plane == calls_.plane();
    if (!on_host) ChargeAll(device_.programs, PART_COMPUTE);
    if (!sites_) return ChargeRest();
    if (device_.plane != nullptr && device_.plane->kind == PlaneKind::kGpu)
      device_waits_.ChargeEndsOfGaps(open_);
    ChargeProfiling();
    ChargeOneOffCosts();
    ChargeCompiling();
    if (sees_device_ && !on_host) ChargeCollecting();
    ChargeInputWaits(capture_, *sites_, open_, ledger_);
    if (!sees_device_) return ChargeRest();
    if (on_host) ChargeAll(device_.programs, PART_COMPUTE);
    if (on_host) ChargeCollecting();
    ChargeAllocating();
    ChargeCopyCalls();
    ChargeCallbacks();
    ChargeDispatching();
    if (calls_.main_thread() == nullptr) return ChargeRest();
    ChargeShortPauses();
    ChargeHostCode(calls_, events_, *sites_, open_, ledger_);
  }

  void ChargeAll(std::span<const WorkRun> runs, StepPart part) {
    Carve(open_, runs, [&](const WorkRun&, Piece piece) { ledger_.Charge(part, piece); });
  }

  void ChargeRest() {
    if (sees_device_) ChargeShortPauses();
    for (const Piece& piece : open_) ledger_.Charge(PART_OTHER, piece);
  }

  void ChargeComputing() {
    const Pieces steps = ledger_.Windows();
    open_ = WithoutComputing(steps, device_);
    Pieces computing = steps;
    Carve(computing, open_, [](const Piece&, Piece) {});
    for (const Piece& piece : computing) ledger_.Charge(PART_COMPUTE, piece);
    auto special = RunsWhere(device_, [](const WorkType& type) {
      return type.part() == PART_COMPUTE && DetailOf(type.role);
    });
    if (special.empty()) return;
    // A detail counts only while nothing else computes.
    const auto is_plain = [](const WorkType& type) {
      return type.role == vocabulary::WorkRole::kCompute;
    };
    Carve(computing, RunsWhere(device_, is_plain), [](const WorkRun&, Piece) {});
    Carve(computing, special, [&](const WorkRun& run, Piece piece) { AddDetail(run, piece); });
  }

  void AddDetail(const WorkRun& run, Piece piece) {
    if (const auto detail = DetailOf(device_.types[run.type].role))
      ledger_.AddDetail(*detail, piece);
  }

  void ChargeWork(StepPart part) {
    Carve(open_, RunsOf(device_, part), [&](const WorkRun& run, Piece piece) {
      ledger_.ChargeAccount(accounts_.OfWork(run), piece);
      AddDetail(run, piece);
    });
  }

  // Starting the profiler may seem to reach into the first step, since a device's clock is its own.
  void ChargeProfiling() {
    std::vector<WorkRun> profiling = events_.profiling;
    const int64_t start_ps = ledger_.Windows().front().span.start_ps;
    std::erase_if(profiling, [&](const WorkRun& run) { return run.span.start_ps < start_ps; });
    ChargeAll(profiling, PART_PROFILER);
  }

  void ChargeOneOffCosts() {
    struct Stretch {
      TimeSpan span;
      const OneOffCost* cost;
    };
    std::vector<Stretch> stretches;
    for (const Step& step : capture_.Cached<Steps>().all()) {
      for (const auto& [span, cost] : step.one_off_spans) {
        stretches.push_back({span, &step.details.one_off_costs(cost)});
      }
    }
    Carve(open_, stretches, [&](const Stretch& stretch, Piece piece) {
      const auto name = [&](Delay& delay) { delay.set_where(stretch.cost->event()); };
      ledger_.ChargeAccount(
          accounts_.Of(PART_HOST, {stretch.cost->cause(), 0}, name, Delay::ONE_OFF_COST), piece);
    });
  }

  void ChargeCompiling() {
    const std::span<const Call> calls = calls_.main_calls();
    std::vector<WorkRun> compiling;
    for (size_t i = 0; i < calls.size(); ++i) {
      if (!calls[i].compiles()) continue;
      // PyTorch compiles a function just before it calls it.
      const bool is_of_next =
          calls[i].role == vocabulary::CallRole::kCompile && i + 1 < calls.size() &&
          calls_.ChoreOf(calls[i + 1].row) == vocabulary::Chore::kCompiledFunction;
      compiling.push_back({{calls[i].span.start_ps, calls[i].compiled_until_ps},
                           calls[is_of_next ? i + 1 : i].row});
    }
    // A compiler's own events have no name of the program's, but their caller has.
    const auto charge = [&](const WorkRun& run, Piece piece) {
      const bool has_no_name = calls_.RoleOf(run.row) == vocabulary::CallRole::kCompile ||
                               calls_.ChoreOf(run.row) == vocabulary::Chore::kCompiledFunction;
      ledger_.ChargeAccount(accounts_.OfCall(PART_COMPILE, run.row, has_no_name), piece);
    };
    Carve(open_, compiling, charge);
    Carve(open_, events_.compiling, charge);
  }

  // The collector starts wherever the next object is made, so only a call of it has a place.
  void ChargeCollecting() {
    Carve(open_, events_.collecting, [&](const WorkRun& run, Piece piece) {
      const bool is_called = vocabulary::CallsCollector(calls_.plane()->types[run.type]);
      const auto name = [](Delay& delay) { delay.set_where("Python's garbage collection"); };
      ledger_.ChargeAccount(
          is_called ? accounts_.OfCall(PART_HOST, run.row, true, Delay::GARBAGE_COLLECTION)
                    : accounts_.Of(PART_HOST, {-1, -1}, name, Delay::GARBAGE_COLLECTION),
          piece);
    });
  }

  // Named after the op that asked for the memory, if there is one.
  void ChargeAllocating() {
    Carve(open_, events_.allocating, [&](const WorkRun& run, Piece piece) {
      const Call* call = accounts_.CallAround(run.row);
      Row asker = call != nullptr ? call->named_row : calls_.nesting().parent(run.row);
      if (asker == kNoRow || sites_->IsMark(asker)) asker = run.row;
      const Ledger::Account account = accounts_.OfCall(PART_HOST, asker, true, Delay::ALLOCATOR);
      Delay& delay = ledger_.delay(account);
      if (piece.span.duration_ps() > delay.longest_ps() && asker != run.row)
        delay.set_inside(std::string(calls_.plane()->NameOf(run.row)));
      ledger_.ChargeAccount(account, piece);
    });
  }

  void ChargeCopyCalls() {
    const std::span<const Call> calls = calls_.main_calls();
    std::vector<WorkRun> copies;  // Their type is the position of their call.
    for (size_t i = 0; i < calls.size(); ++i) {
      if (calls[i].role != vocabulary::CallRole::kTransfer &&
          calls[i].role != vocabulary::CallRole::kReadback)
        continue;
      copies.push_back({calls[i].span, calls[i].named_row, static_cast<uint32_t>(i)});
      // Waiting for a copy drains the device's queue, and it idles until the next launch.
      if (device_.plane != calls_.plane() && i + 1 < calls.size() &&
          calls[i + 1].role == vocabulary::CallRole::kDispatch &&
          calls[i + 1].span.start_ps - calls[i].span.end_ps < kShortPausePs) {
        copies.back().span.end_ps =
            std::min(calls[i + 1].span.end_ps, calls[i].span.end_ps + kShortPausePs);
      }
    }
    Carve(open_, copies, [&](const WorkRun& run, Piece piece) {
      const bool reads_back = calls[run.type].role == vocabulary::CallRole::kReadback;
      ledger_.ChargeAccount(accounts_.OfCall(PART_COPY, run.row, true,
                                             reads_back ? Delay::DOWNLOAD : Delay::UNSPECIFIED),
                            piece);
      if (reads_back) ledger_.AddDetail(COPY_FROM_DEVICE, piece);
    });
  }

  // Python that starts and ends on a runtime's thread while the device idles is a callback.
  void ChargeCallbacks() {
    std::vector<WorkRun> callbacks;
    for (const WorkRun& function : events_.helper_python) {
      const std::span<const Piece> idle = Overlapping(open_, function.span);
      if (idle.size() == 1 && idle[0].span.Contains(function.span)) callbacks.push_back(function);
    }
    Carve(open_, callbacks, [&](const WorkRun& run, Piece piece) {
      const auto name = [&](Delay& delay) {
        sites_->Name(kNoRow, run.row, delay);
        sites_->NameHotPath(run.row, delay);
      };
      ledger_.ChargeAccount(accounts_.Of(PART_HOST, {run.type, -2}, name, Delay::CALLBACK), piece);
    });
  }

  void ChargeDispatching() {
    const SlowCalls slow_calls(calls_, device_, open_);
    const auto charge = [&](Row call, Row named, Piece piece) {
      const bool is_slow = slow_calls.Hold(call, piece.span);
      ledger_.ChargeAccount(is_slow ? accounts_.OfCall(PART_OTHER, named, true, Delay::SLOW_CALL)
                                    : accounts_.OfCall(PART_LAUNCH, named, false),
                            piece);
    };
    Pieces waiting;
    Carve(open_, calls_.main_calls(), [&](const Call& call, Piece piece) {
      if (call.role != vocabulary::CallRole::kDispatch) return waiting.push_back(piece);
      charge(call.row, call.named_row, piece);
    });
    for (Pieces* pieces : {&open_, &waiting}) {
      Carve(*pieces, events_.helper_launching,
            [&](const WorkRun& run, Piece piece) { charge(run.row, run.row, piece); });
    }
    device_waits_.ChargeWaitsOf(Wait::Waiter::kMainThread, waiting);
    Carve(waiting, calls_.main_calls(), [&](const Call& call, Piece piece) {
      const bool waits = call.role == vocabulary::CallRole::kWait;
      ledger_.ChargeAccount(accounts_.OfCall(PART_OTHER, call.row, true,
                                             waits ? Delay::HOST_WAITS : Delay::UNSPECIFIED),
                            piece);
    });
  }

  void ChargeShortPauses() {
    const Ledger::Account pauses = accounts_.Untraced(PART_LAUNCH, "host code between calls");
    std::erase_if(open_, [&](const Piece& piece) {
      const bool is_short = piece.span.duration_ps() < kShortPausePs;
      if (is_short) ledger_.ChargeAccount(pauses, piece);
      return is_short;
    });
  }

  const Capture& capture_;
  const DeviceWork& device_;
  const HostEvents& events_;
  const HostCalls& calls_;
  const bool sees_device_;
  Ledger& ledger_;
  Accounts accounts_;
  const std::optional<CallSites>& sites_;
  DeviceWaits device_waits_;
  Pieces open_;  // What has not been charged yet.
};

}  // namespace

Pieces WithoutComputing(Pieces open, const DeviceWork& device) {
  // With room for all later rules, since pages that stay unwritten cost nothing.
  open.reserve(2 * (open.size() + device.runs.size()));
  Carve(open, RunsOf(device, PART_COMPUTE), [](const WorkRun&, Piece) {});
  return open;
}

void FollowCriticalPath(const Capture& capture, const DeviceWork& device, bool shows_work,
                        Ledger& ledger) {
  CriticalPath(capture, device, shows_work, ledger).Follow();
}

}  // namespace xplainer::run
