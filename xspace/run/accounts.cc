#include "xspace/run/accounts.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::run {
namespace {

Delay::Cause CauseOfWork(const DeviceWork& device, const WorkType& type) {
  if (type.role == vocabulary::WorkRole::kCallback) return Delay::CALLBACK;
  const bool is_download = type.role == vocabulary::WorkRole::kDownload;
  if (!is_download && !type.is_upload()) return Delay::UNSPECIFIED;
  // A compiled program reaches the host's memory by asynchronous instructions of its own.
  const std::string_view opcode = type.Opcode();
  const bool is_offload = device.plane->is_tpu()
                              ? !opcode.starts_with("outfeed")
                              : opcode.ends_with("-start") || opcode.ends_with("-done");
  if (is_offload) return Delay::HOST_OFFLOAD;
  return is_download ? Delay::DOWNLOAD : Delay::UNSPECIFIED;
}

}  // namespace

Accounts::Accounts(const Capture& capture, const DeviceWork& device, Ledger& ledger)
    : device_(device),
      calls_(capture.Cached<HostCalls>()),
      launches_(capture.Cached<link::Launches>()),
      ledger_(ledger) {
  if (calls_.plane() != nullptr) sites_.emplace(capture);
}

Ledger::Account Accounts::Untraced(StepPart part, const std::string& where, Delay::Cause cause) {
  Delay delay;
  delay.set_cause(cause);
  delay.set_part(part);
  delay.set_where(where);
  delay.set_is_untraced(true);
  return ledger_.Open(std::move(delay));
}

Ledger::Account Accounts::OfCall(StepPart part, Row call, bool with_caller, Delay::Cause cause) {
  const EventColumns& events = calls_.plane()->events;
  const Row caller = with_caller ? sites_->CallerOf(call) : kNoRow;
  const int64_t caller_type = caller != kNoRow ? int64_t{events.type[caller]} : -1;
  const auto name = [&](Delay& delay) { sites_->Name(caller, call, delay); };
  return Of(part, {events.type[call], caller_type}, name, cause);
}

Ledger::Account Accounts::OfWork(const WorkRun& run) {
  const WorkType& type = device_.types[run.type];
  const Delay::Cause cause = CauseOfWork(device_, type);
  const bool is_asked_for = type.part() == PART_COPY && cause != Delay::HOST_OFFLOAD;
  if (const Call* call = is_asked_for ? CallOfCopy(run) : nullptr) {
    return OfCall(PART_COPY, call->named_row, true, cause);
  }
  const auto name_it = [&](Delay& delay) {
    const vocabulary::ScopedOp op = vocabulary::ScopedOp::Of(type.provenance);
    std::string name(vocabulary::WithoutNumber(vocabulary::ShortKernelName(type.name)));
    if (cause == Delay::HOST_OFFLOAD)
      name = type.is_upload() ? "offload: fetching from host memory"
                              : "offload: storing in host memory";
    delay.set_where(op.scope.empty() ? name
                                     : absl::StrCat(vocabulary::PathEnd(op.scope), " > ", name));
  };
  return Of(type.part(), {-1, run.type}, name_it, cause);
}

Row Accounts::LaunchOf(const WorkRun& run) const {
  if (!sites_ || device_.plane->kind != PlaneKind::kGpu) return kNoRow;
  const EventRef launch = launches_.LaunchOf({device_.plane->index, run.row});
  return launch.plane == calls_.plane()->index ? launch.row : kNoRow;
}

const Call* Accounts::CallAround(Row row) const {
  const std::span<const Call> calls = calls_.main_calls();
  const auto after = std::ranges::upper_bound(calls, row, {}, &Call::row);
  if (after == calls.begin() || row >= calls_.nesting().subtree_end(after[-1].row)) return nullptr;
  return &after[-1];
}

const Call* Accounts::CallOfCopy(const WorkRun& run) const {
  const Row launch = LaunchOf(run);
  if (const Call* call = launch != kNoRow ? CallAround(launch) : nullptr) {
    if (call->role != vocabulary::CallRole::kDispatch) return call;
  }
  // The runtime's own threads may launch it, soon after the call.
  constexpr int kCallsToSearch = 8;
  const vocabulary::CallRole role = device_.types[run.type].is_upload()
                                        ? vocabulary::CallRole::kTransfer
                                        : vocabulary::CallRole::kReadback;
  const std::span<const Call> calls = calls_.main_calls();
  auto call = std::ranges::upper_bound(calls, run.span.start_ps, {},
                                       [](const Call& each) { return each.span.start_ps; });
  for (int i = 0; i < kCallsToSearch && call != calls.begin(); ++i) {
    if ((--call)->role == role) return &*call;
  }
  return nullptr;
}

}  // namespace xplainer::run
