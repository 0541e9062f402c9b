#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/run/critical_path.h"

namespace xplainer::run {
namespace {

// Host code that runs without dispatching work.
struct Stretch {
  TimeSpan span;
  Row row = kNoRow;          // Its event; none if it is its caller's own time, or untraced.
  Row caller = kNoRow;       // The program's innermost function around it.
  Row mark = kNoRow;         // The step's mark around it.
  bool is_in_fetch = false;  // Of the next batch, from an iterator that runs ops of its own.
};

// The stretches that share one name.
struct Site {
  StepPart part = PART_HOST;
  std::vector<Stretch> stretches;  // In time order.
};

class HostCode {
 public:
  HostCode(const HostCalls& calls, const HostEvents& events, const CallSites& sites,
           const Pieces& pauses, Ledger& ledger)
      : calls_(calls),
        events_(events),
        sites_(sites),
        pauses_(pauses),
        ledger_(ledger),
        host_(*calls.plane()),
        line_(*calls.main_thread()) {
    for (const Call& call : calls.main_calls()) {
      if (call.role == vocabulary::CallRole::kDispatch) dispatches_.push_back(&call);
      if (call.role == vocabulary::CallRole::kReadback) readbacks_.push_back(&call);
    }
    FindEpilogue();
  }

  void Charge() {
    struct Frame {
      int64_t end_ps;
      Row caller;
      Row mark;
      bool is_in_fetch = false;
    };
    std::vector<Frame> open = {{INT64_MAX, kNoRow, kNoRow}};
    int64_t now_ps = pauses_.front().span.start_ps;
    const auto advance = [&](int64_t time_ps) {
      while (true) {
        const Frame frame = open.back();
        const int64_t until_ps = std::min(frame.end_ps, time_ps);
        if (until_ps > now_ps)
          AddStretch({{now_ps, until_ps}, kNoRow, frame.caller, frame.mark, frame.is_in_fetch});
        now_ps = std::max(now_ps, until_ps);
        if (frame.end_ps > time_ps) return;
        open.pop_back();
      }
    };
    auto dispatch = dispatches_.begin();
    for (Row row = line_.begin; row < line_.end;) {
      const TimeSpan span = host_.events.span(row);
      const Row end = calls_.nesting().subtree_end(row);
      if (link::IsAsync(host_.events.stats(row)) || PausesIn(span).empty()) {
        row = end;
        continue;
      }
      advance(span.start_ps);
      while (dispatch != dispatches_.end() && (*dispatch)->row < row) ++dispatch;
      const bool dispatches = dispatch != dispatches_.end() && (*dispatch)->row < end;
      const Frame outer = open.back();
      if (sites_.IsMark(row)) {
        open.push_back({span.end_ps, kNoRow, row++});
      } else if (dispatches || sites_.HoldsMark(row) ||
                 (outer.mark == kNoRow && SpansSteps(span))) {
        const bool is_caller = sites_.SaysMore(row, outer.caller) && !SpansSteps(span);
        open.push_back({span.end_ps, is_caller ? row : outer.caller, outer.mark,
                        outer.is_in_fetch || FetchesWithOps(row)});
        ++row;
      } else {
        AddStretch({{std::max(span.start_ps, now_ps), span.end_ps},
                    row,
                    outer.caller,
                    outer.mark,
                    outer.is_in_fetch});
        now_ps = std::max(now_ps, span.end_ps);
        row = end;
      }
    }
    advance(pauses_.back().span.end_ps);
    for (const Site& site : found_) ChargeSite(site);
  }

 private:
  std::span<const Piece> PausesIn(TimeSpan span) const { return pause_finder_.Of(span); }

  bool SpansSteps(TimeSpan span) const {
    const std::span<const Piece> pauses = PausesIn(span);
    return !pauses.empty() && pauses.back().step > pauses.front().step + 1;
  }

  // A recording starts and stops between turns of the loop. So what runs after the last dispatch,
  // but not before the first, closes a turn and does not prepare the next.
  void FindEpilogue() {
    in_prologue_.resize(host_.types.size());
    in_epilogue_.resize(host_.types.size());
    if (dispatches_.empty()) return;
    for (Row row = dispatches_.back()->row; row < line_.end; ++row) {
      in_epilogue_[host_.events.type[row]] = true;
    }
    for (Row row = line_.begin; row < dispatches_.front()->row; ++row) {
      in_prologue_[host_.events.type[row]] = true;
    }
  }

  static const Call* FirstFrom(const std::vector<const Call*>& calls, int64_t time_ps) {
    const auto found = std::ranges::lower_bound(
        calls, time_ps, {}, [](const Call* call) { return call->span.start_ps; });
    return found != calls.end() ? *found : nullptr;
  }

  static const WorkRun* FirstFrom(const std::vector<WorkRun>& runs, int64_t time_ps) {
    const auto found = std::ranges::lower_bound(
        runs, time_ps, {}, [](const WorkRun& run) { return run.span.start_ps; });
    return found != runs.end() ? &*found : nullptr;
  }

  bool IsOnMainThread(const WorkRun& event) const {
    return event.row >= line_.begin && event.row < line_.end;
  }

  // The first transfer to the device that may carry what `span` prepared. Another thread's counts
  // only if it comes as the wait for that thread ends, in the last fifth.
  const WorkRun* TransferOfData(TimeSpan span) const {
    const WorkRun* first = FirstFrom(events_.transfers, span.start_ps);
    if (first != nullptr && IsOnMainThread(*first)) return first;
    return FirstFrom(events_.transfers, span.end_ps - span.duration_ps() / 5);
  }

  bool TransfersItself(TimeSpan span) const {
    const WorkRun* first = FirstFrom(events_.transfers, span.start_ps);
    return first != nullptr && IsOnMainThread(*first) && first->span.start_ps < span.end_ps;
  }

  bool ReadsResults(TimeSpan span) const {
    const Call* readback = FirstFrom(readbacks_, span.start_ps);
    return readback != nullptr && readback->span.start_ps < span.end_ps;
  }

  // Whether the code opens a turn of the loop, rather than closing the one before.
  bool OpensTurn(const Stretch& stretch, int64_t transfer_ps) const {
    if (stretch.mark != kNoRow) return transfer_ps < host_.events.end_ps(stretch.mark);
    const bool is_own = stretch.row != kNoRow && sites_.IsOwn(stretch.row);
    const Row named = is_own || stretch.caller == kNoRow ? stretch.row : stretch.caller;
    return named == kNoRow || in_prologue_[host_.events.type[named]] ||
           !in_epilogue_[host_.events.type[named]];
  }

  // Whether data goes to the device before anything else does, and does not come from a pipeline.
  bool LeadsToTransfer(const Stretch& stretch) const {
    const WorkRun* transfer = TransferOfData(stretch.span);
    if (transfer == nullptr) return false;
    const int64_t transfer_ps = transfer->span.start_ps;
    const Call* dispatch = FirstFrom(dispatches_, stretch.span.end_ps);
    const WorkRun* pipeline = FirstFrom(events_.input_waits, stretch.span.end_ps);
    const bool dispatches_first = dispatch != nullptr && dispatch->span.end_ps < transfer_ps;
    const bool waits_first = pipeline != nullptr && pipeline->span.start_ps < transfer_ps;
    return !dispatches_first && !waits_first && OpensTurn(stretch, transfer_ps);
  }

  bool PreparesInput(const Stretch& stretch) {
    if (Saves(stretch)) return false;
    if (TransfersItself(stretch.span)) return true;
    if (ReadsResults(stretch.span)) return false;
    return stretch.is_in_fetch || (stretch.row != kNoRow && Fetches(stretch.row)) ||
           LeadsToTransfer(stretch);
  }

  // A generator may also run the model, as for a stream of tokens. Then it makes most of the step's
  // calls, and a loader makes few.
  bool FetchesWithOps(Row row) const {
    constexpr int kLeastTimesAsManyCalls = 4;
    if (!sites_.IsFetch(row)) return false;
    const auto calls_in = [&](TimeSpan span) {
      const auto start_ps = [](const Call* call) { return call->span.start_ps; };
      return std::ranges::lower_bound(dispatches_, span.end_ps, {}, start_ps) -
             std::ranges::lower_bound(dispatches_, span.start_ps, {}, start_ps);
    };
    const TimeSpan span = host_.events.span(row);
    return kLeastTimesAsManyCalls * calls_in(span) <=
           calls_in(windows_[PausesIn(span).back().step].span);
  }

  bool Saves(const Stretch& stretch) const {
    return may_save_ && stretch.row != kNoRow && stretch.span.duration_ps() >= kShortPausePs &&
           sites_.PurposeOf(stretch.row, &pauses_) == vocabulary::Chore::kSaving;
  }

  bool Fetches(Row row) {
    // Short calls are many, and looking into each would cost more than it could tell.
    if (host_.events.duration_ps[row] < kShortPausePs) return false;
    return sites_.FetchesItem(row);
  }

  int64_t TypeOf(Row row) const { return row != kNoRow ? int64_t{host_.events.type[row]} : -1; }

  void AddStretch(const Stretch& stretch) {
    const std::span<const Piece> pauses = PausesIn(stretch.span);
    if (pauses.empty() || stretch.span.duration_ps() == 0) return;
    if (stretch.row != kNoRow) return AddToSite(stretch);
    // Time without an event of its own runs on through calls, and each pause has its own purpose.
    for (const Piece& pause : pauses) {
      Stretch part = stretch;
      part.span = stretch.span.Intersection(pause.span);
      AddToSite(part);
    }
  }

  void AddToSite(const Stretch& stretch) {
    const StepPart part = PreparesInput(stretch) ? PART_INPUT : PART_HOST;
    const bool is_untraced = stretch.row == kNoRow && stretch.caller == kNoRow;
    const auto [entry, added] = positions_.try_emplace(
        {part, TypeOf(stretch.caller), TypeOf(stretch.row), is_untraced && stretch.mark == kNoRow},
        found_.size());
    if (added) found_.push_back({part});
    found_[entry->second].stretches.push_back(stretch);
  }

  void ChargeSite(const Site& site) {
    std::vector<WorkRun> calls;
    calls.reserve(site.stretches.size());
    for (const Stretch& stretch : site.stretches) calls.push_back({stretch.span, stretch.row});
    for (const CallGroup& group : sites_.SplitOffStalls(calls, &pauses_)) {
      Delay delay;
      delay.set_part(site.part);
      Name(site.stretches[group.longest], delay);
      delay.set_cause(CauseOf(site.stretches[group.longest], delay));
      const Ledger::Account account = ledger_.Open(std::move(delay));
      for (const size_t member : group.members) {
        const TimeSpan span = calls[member].span;
        for (const Piece& pause : PausesIn(span))
          ledger_.ChargeAccount(account, {pause.span.Intersection(span), pause.step});
      }
    }
  }

  Delay::Cause CauseOf(const Stretch& stretch, const Delay& named) const {
    using enum vocabulary::Chore;
    const Row row = stretch.row != kNoRow ? stretch.row : stretch.caller;
    const vocabulary::Chore purpose = row != kNoRow ? sites_.PurposeOf(row, &pauses_) : kNone;
    if (named.part() == PART_INPUT)
      return purpose == kAwaitingQueue ? Delay::PARALLEL_STAGE : Delay::UNSPECIFIED;
    if (purpose == kSaving) return Delay::SAVING;
    // The loop's thread sleeps while autograd's works, and then only an annotation says so.
    if (purpose == kBackwardPass ||
        absl::StrContains(absl::AsciiStrToLower(named.where()), "backward"))
      return Delay::BACKWARD_PASS;
    return purpose == kFrameworkCode ? Delay::FRAMEWORK_CODE : Delay::UNSPECIFIED;
  }

  void Name(const Stretch& stretch, Delay& delay) const {
    const bool is_place = stretch.row != kNoRow && sites_.SaysMore(stretch.row, stretch.caller);
    const bool is_named = is_place || stretch.caller == kNoRow;
    sites_.Name(stretch.caller, is_place ? stretch.row : kNoRow, delay);
    if (stretch.row != kNoRow) {
      const size_t size_before = delay.where().size();
      sites_.NameHotPath(stretch.row, delay, &pauses_);
      if (delay.where().empty()) {
        sites_.Name(kNoRow, stretch.row, delay);
      } else if (!is_named && delay.where().size() == size_before) {
        const Row entry = sites_.EntryPoint(stretch.caller, stretch.row);
        delay.set_inside(vocabulary::ReadableCallName(host_.TypeOf(entry)));
      }
    }
    if (!delay.where().empty()) return;
    delay.set_is_untraced(true);
    if (stretch.mark == kNoRow && sites_.has_marks())
      return delay.set_where("untraced code between steps");
    const Call* next = FirstFrom(dispatches_, stretch.span.end_ps);
    const bool is_ahead =
        next != nullptr &&
        (stretch.mark == kNoRow || next->span.start_ps < host_.events.end_ps(stretch.mark));
    delay.set_where(is_ahead
                        ? absl::StrCat("untraced code before ",
                                       vocabulary::ReadableCallName(host_.TypeOf(next->named_row)))
                        : "untraced code at the end of the step");
  }

  const HostCalls& calls_;
  const HostEvents& events_;
  const CallSites& sites_;
  const Pieces& pauses_;
  mutable OverlapFinder pause_finder_{pauses_};
  Ledger& ledger_;
  const Plane& host_;
  const Line& line_;
  std::vector<const Call*> dispatches_;
  std::vector<const Call*> readbacks_;
  std::vector<bool> in_prologue_;  // By type.
  std::vector<bool> in_epilogue_;
  const Pieces windows_ = ledger_.Windows();
  const bool may_save_ = calls_.HasChore(vocabulary::Chore::kSaving);
  std::vector<Site> found_;
  // By the part, the types of the caller and the event, and whether it lies untraced between marks.
  absl::flat_hash_map<std::tuple<StepPart, int64_t, int64_t, bool>, size_t> positions_;
};

}  // namespace

void ChargeHostCode(const HostCalls& calls, const HostEvents& events, const CallSites& sites,
                    const Pieces& pauses, Ledger& ledger) {
  if (!pauses.empty()) HostCode(calls, events, sites, pauses, ledger).Charge();
}

}  // namespace xplainer::run
