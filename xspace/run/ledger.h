#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/base/buffer.h"
#include "xspace/base/time_span.h"
#include "xspace/run/steps.h"

namespace xplainer::run {

// A stretch of one step.
struct Piece {
  TimeSpan span;
  uint32_t step = 0;
};

// Disjoint, in time order.
using Pieces = LargeVector<Piece>;

// Replaces pieces by others in place, since fresh memory would cost more than the work.
class PieceRewriter {
 public:
  // About `added_count` more may be written than read.
  PieceRewriter(Pieces& pieces, size_t added_count);

  // The next of the old pieces, or nothing after the last.
  std::optional<Piece> Read() {
    if (overtaken_.empty())
      return read_ < old_count_ ? std::optional(pieces_[read_++]) : std::nullopt;
    const Piece piece = overtaken_.front();
    overtaken_.pop_front();
    return piece;
  }

  void Write(Piece piece) {
    if (written_ < read_) {
      pieces_[written_++] = piece;
    } else {
      WriteAhead(piece);
    }
  }

  // Leaves only what was written.
  void Finish() && { pieces_.resize(written_); }

 private:
  void WriteAhead(Piece piece);

  Pieces& pieces_;
  const size_t old_count_;
  size_t read_ = 0;
  size_t written_ = 0;
  std::deque<Piece> overtaken_;  // Old pieces that were written over before they were read.
};

// Takes out of `open` what `items` cover, and calls `take(item, piece)` for each part taken. Items
// have a `span` and are in order of start; of overlapping ones the earlier takes the time. `take`
// must not look at `open`.
template <typename Items, typename Take>
void Carve(Pieces& open, Items&& items, Take take) {
  auto item = std::begin(items);
  const auto end = std::end(items);
  if (item == end) return;
  size_t most_splits = 0;  // An item splits one piece at most.
  if constexpr (std::ranges::sized_range<Items>) most_splits = std::size(items);
  PieceRewriter rest(open, most_splits);
  while (const std::optional<Piece> next = rest.Read()) {
    Piece piece = *next;
    for (; item != end && item->span.start_ps < piece.span.end_ps; ++item) {
      const TimeSpan common = piece.span.Intersection(item->span);
      if (common.duration_ps() == 0) continue;
      if (common.start_ps > piece.span.start_ps) {
        rest.Write({{piece.span.start_ps, common.start_ps}, piece.step});
      }
      piece.span.start_ps = common.end_ps;
      take(*item, Piece{common, piece.step});
      if (item->span.end_ps > piece.span.end_ps) break;
    }
    if (piece.span.duration_ps() > 0) rest.Write(piece);
  }
  std::move(rest).Finish();
}

// The pieces that overlap `span`, unclipped.
std::span<const Piece> Overlapping(const Pieces& pieces, TimeSpan span);

// The same for many spans, of which each lies near the one before.
class OverlapFinder {
 public:
  explicit OverlapFinder(const Pieces& pieces) : pieces_(pieces), last_(pieces.begin()) {}

  std::span<const Piece> Of(TimeSpan span);

 private:
  const Pieces& pieces_;
  Pieces::const_iterator last_;
};

// The time of one step on one device. The parts add up to the step, and each detail is some of one
// part.
struct PartTimes {
  std::array<int64_t, StepPart_ARRAYSIZE> part_ps = {};
  std::array<int64_t, PartDetail_ARRAYSIZE> detail_ps = {};

  // From a StepWindow or CoreParts.
  template <typename Stored>
  static PartTimes Of(const Stored& stored) {
    PartTimes times;
    std::copy_n(stored.part_ps().begin(), std::min<int>(stored.part_ps_size(), StepPart_ARRAYSIZE),
                times.part_ps.begin());
    std::copy_n(stored.detail_ps().begin(),
                std::min<int>(stored.detail_ps_size(), PartDetail_ARRAYSIZE),
                times.detail_ps.begin());
    return times;
  }
  template <typename Stored>
  void WriteTo(Stored& stored) const {
    stored.mutable_part_ps()->Assign(part_ps.begin(), part_ps.end());
    if (detail_ps != PartTimes().detail_ps)
      stored.mutable_detail_ps()->Assign(detail_ps.begin(), detail_ps.end());
  }
};

// Says of each instant of the steps on one device what it went to. Charge each instant once.
class Ledger {
 public:
  using Account = int;
  static constexpr Account kNoAccount = -1;

  // What it keeps besides each step's parts and each account's total.
  enum class Keep : uint8_t { kTotals, kStepCharges, kStretches };

  // An account's time in one step.
  struct StepCharge {
    uint32_t step = 0;
    Account account = kNoAccount;
    int64_t time_ps = 0;
    int64_t occurrences = 0;
    int64_t in_gap_ps = 0;  // Before the step's first work; see StepDetails.
    TimeSpan longest;
  };

  // Time of one step that went to one part and place.
  struct Stretch {
    TimeSpan span;
    uint32_t step = 0;  // A position in Steps::all().
    StepPart part = PART_OTHER;
    Account account = kNoAccount;  // `delay(account)` names the place, if there is one.
  };

  explicit Ledger(std::span<const Step> steps, Keep keep = Keep::kTotals);

  // One piece for each step.
  Pieces Windows() const;

  void Charge(StepPart part, Piece piece) { Book(part, kNoAccount, piece); }
  // For time that is charged to the detail's part too.
  void AddDetail(PartDetail detail, Piece piece) {
    times_[piece.step].detail_ps[detail] += piece.span.duration_ps();
  }

  // For time whose place is known. Charge an account in time order.
  Account Open(Delay delay);
  void ChargeAccount(Account account, Piece piece);
  // Its figures are over the counted steps.
  Delay& delay(Account account) { return delays_[account]; }
  const Delay& delay(Account account) const { return delays_[account]; }
  int account_count() const { return static_cast<int>(delays_.size()); }

  // By step.
  const std::vector<PartTimes>& times() const { return times_; }
  // With Keep::kStepCharges: in no order, and for uncounted steps too.
  LargeVector<StepCharge> TakeStepCharges() { return std::move(step_charges_); }
  // With Keep::kStretches: all time of all steps in order, with like neighbours joined.
  std::vector<Stretch> TakeStretches();

 private:
  void Book(StepPart part, Account account, Piece piece) {
    times_[piece.step].part_ps[part] += piece.span.duration_ps();
    if (keep_ == Keep::kStretches) stretches_.push_back({piece.span, piece.step, part, account});
  }
  void AddStepCharge(Account account, Piece piece);

  std::span<const Step> steps_;
  Keep keep_;
  std::vector<Stretch> stretches_;
  LargeVector<StepCharge> step_charges_;
  std::vector<size_t> last_charges_;  // By account, a position in `step_charges_`.
  std::vector<int> counted_before_;   // By step.
  std::vector<PartTimes> times_;
  std::deque<Delay> delays_;
  std::vector<uint32_t> last_steps_;  // By account.
};

}  // namespace xplainer::run
