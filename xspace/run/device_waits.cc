#include "xspace/run/device_waits.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::run {
namespace {

// A queued kernel starts within microseconds. After longer than this it waits for something else.
constexpr int64_t kLongestLaunchLatencyPs = 50'000'000;

}  // namespace

void DeviceWaits::ChargeEndsOfGaps(Pieces& gaps) {
  const EventColumns& host = capture_.Cached<HostCalls>().plane()->events;
  const Ledger::Account between =
      accounts_.Untraced(PART_LAUNCH, "gaps between queued kernels", Delay::QUEUED_WORK);
  const Ledger::Account unrecorded =
      accounts_.Untraced(PART_OTHER, "kernels that the capture lacks", Delay::LOST_KERNELS);
  Pieces blocked;
  auto next = device_.runs.begin();
  for (Piece& gap : gaps) {
    const auto charge_from = [&](int64_t time_ps, Ledger::Account account) {
      const TimeSpan end = {std::max(time_ps, gap.span.start_ps), gap.span.end_ps};
      ledger_.ChargeAccount(account, {end, gap.step});
      gap.span.end_ps = end.start_ps;
    };
    if (const auto lost = StartingIn(events_.lost_launches, gap.span); !lost.empty()) {
      charge_from(lost[0].span.start_ps, unrecorded);
      continue;
    }
    while (next != device_.runs.end() && next->span.start_ps < gap.span.end_ps) ++next;
    if (next == device_.runs.end()) continue;
    const Row launch = accounts_.LaunchOf(*next);
    if (const std::optional<int64_t> staging_ps = StagingStart(gap.span, *next)) {
      charge_from(*staging_ps, accounts_.OfWork(*next));
    } else if (launch != kNoRow && host.end_ps(launch) < gap.span.end_ps) {
      const TimeSpan queued = {std::max(host.end_ps(launch), gap.span.start_ps), gap.span.end_ps};
      if (queued.duration_ps() <= kLongestLaunchLatencyPs) {
        charge_from(queued.start_ps, between);
      } else {
        blocked.push_back({queued, gap.step});
        gap.span.end_ps = queued.start_ps;
      }
    }
  }
  std::erase_if(gaps, [](const Piece& gap) { return gap.span.duration_ps() == 0; });
  ChargeWaitsOf(Wait::Waiter::kStream, blocked);
  const Ledger::Account unexplained =
      accounts_.Untraced(PART_OTHER, "launched work that does not start", Delay::QUEUED_WORK);
  for (const Piece& piece : blocked) ledger_.ChargeAccount(unexplained, piece);
}

void DeviceWaits::ChargeWaitsOf(Wait::Waiter waiter, Pieces& pieces) {
  ChargeStatedWaits(waiter, pieces);
  ChargeWaitsForOtherDevices(waiter, pieces);
}

// The start of the last transfer call inside `gap`, if `next` is the upload of its data: the
// runtime stages data before the copy starts.
std::optional<int64_t> DeviceWaits::StagingStart(TimeSpan gap, const WorkRun& next) const {
  if (!device_.types[next.type].is_upload() || next.span.start_ps != gap.end_ps ||
      !std::ranges::binary_search(events_.data_uploads, EventRef{device_.plane->index, next.row})) {
    return std::nullopt;
  }
  const WorkRun* last = nullptr;
  for (const WorkRun& transfer : StartingIn(events_.transfers, gap)) {
    const bool is_new_call = last != nullptr && transfer.row != kNoRow &&
                             transfer.span.start_ps > last->span.end_ps + kShortPausePs &&
                             accounts_.CallAround(transfer.row) != nullptr;
    if (last == nullptr || is_new_call) last = &transfer;
  }
  return last != nullptr ? std::optional(last->span.start_ps) : std::nullopt;
}

// Takes out of `pieces` what the waits that the trace states account for: the time in which the
// awaited work runs, if that is a copy or a collective, and the wake-up after any work.
void DeviceWaits::ChargeStatedWaits(Wait::Waiter waiter, Pieces& pieces) {
  if (pieces.empty()) return;
  struct Stretch {
    TimeSpan span;
    const Wait* wait;  // Null for a wake-up.
  };
  std::vector<Stretch> stretches;
  for (const Wait& wait : capture_.Cached<StatedWaits>().all()) {
    if (wait.waiter != waiter) continue;
    if (waiter == Wait::Waiter::kStream && wait.event.plane != device_.plane->index) continue;
    const TimeSpan work = wait.awaited->span;
    const StepPart part = wait.awaited_device->types[wait.awaited->type].part();
    if (part == PART_COPY || part == PART_COMMUNICATION)
      stretches.push_back({wait.span.Intersection(work), &wait});
    stretches.push_back({wait.span.Intersection({work.end_ps, work.end_ps + kLongestWakeUpPs})});
  }
  std::erase_if(stretches, [](const Stretch& each) { return each.span.duration_ps() == 0; });
  std::ranges::stable_sort(stretches, {}, [](const Stretch& each) { return each.span.start_ps; });
  Carve(pieces, stretches, [&](const Stretch& stretch, Piece piece) {
    ledger_.ChargeAccount(stretch.wait != nullptr ? AwaitedAccount(*stretch.wait) : WakeUpAccount(),
                          piece);
  });
}

Ledger::Account DeviceWaits::WakeUpAccount() {
  return accounts_.Of(PART_LAUNCH, {-1, -1}, [](Delay& delay) {
    delay.set_where("resuming after a wait");
    delay.set_is_untraced(true);
  });
}

Ledger::Account DeviceWaits::AwaitedAccount(const Wait& wait) {
  const DeviceWork& awaited = *wait.awaited_device;
  const WorkType& type = awaited.types[wait.awaited->type];
  const auto name = [&](Delay& delay) {
    delay.set_where(absl::StrCat(vocabulary::ShortKernelName(type.name), " on ", awaited.name));
  };
  return accounts_.Of(type.part(), {awaited.plane->index, wait.awaited->type}, name,
                      Delay::OTHER_DEVICE);
}

// Takes out of `pieces` the time in which this device idles behind another one of its host.
void DeviceWaits::ChargeWaitsForOtherDevices(Wait::Waiter waiter, Pieces& pieces) {
  if (pieces.empty() || capture_.Cached<Work>().devices().size() < 2) return;
  std::vector<Wait> waits = capture_.Cached<Waits>().all();
  std::erase_if(waits, [&](const Wait& wait) {
    const bool is_of_other_stream =
        waiter == Wait::Waiter::kStream && wait.event.plane != device_.plane->index;
    return wait.waiter != waiter || wait.awaited_device == &device_ || is_of_other_stream;
  });
  Carve(pieces, waits, [&](const Wait& wait, Piece piece) {
    const DeviceWork& awaited = *wait.awaited_device;
    const std::pair<int64_t, int64_t> key = {-2 - static_cast<int>(waiter), awaited.plane->index};
    const auto name = [&](Delay& delay) {
      delay.set_where(absl::StrCat("waiting for work on ", awaited.name));
    };
    ledger_.ChargeAccount(accounts_.Of(PART_OTHER, key, name, Delay::OTHER_DEVICE), piece);
  });
}

}  // namespace xplainer::run
