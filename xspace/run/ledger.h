#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/base/time_span.h"

namespace xplainer::run {

// A stretch of one step.
struct Piece {
  TimeSpan span;
  uint32_t step = 0;
};

// Disjoint, in time order.
using Pieces = std::vector<Piece>;

// Takes out of `open` what `items` cover, and calls `take(item, piece)` for each part taken. Items
// have a `span` and are in order of start; of overlapping ones the earlier takes the time.
template <typename Items, typename Take>
void Carve(Pieces& open, const Items& items, Take take) {
  if (std::empty(items)) return;
  Pieces rest;
  rest.reserve(open.size() + std::size(items));  // An item splits one piece at most.
  auto item = std::begin(items);
  for (Piece piece : open) {
    for (; item != std::end(items) && item->span.start_ps < piece.span.end_ps; ++item) {
      const TimeSpan common = piece.span.Intersection(item->span);
      if (common.duration_ps() == 0) continue;
      if (common.start_ps > piece.span.start_ps) {
        rest.push_back({{piece.span.start_ps, common.start_ps}, piece.step});
      }
      piece.span.start_ps = common.end_ps;
      take(*item, Piece{common, piece.step});
      if (item->span.end_ps > piece.span.end_ps) break;
    }
    if (piece.span.duration_ps() > 0) rest.push_back(piece);
  }
  open = std::move(rest);
}

// The pieces that overlap `span`, unclipped.
std::span<const Piece> Overlapping(const Pieces& pieces, TimeSpan span);

// Books the steps' time. Charge each instant once.
class Ledger {
 public:
  using Account = int;

  explicit Ledger(HostDelays& delays);

  // One piece for each step.
  Pieces Steps() const;

  void Charge(StepPart part, Piece piece) {
    (*delays_.mutable_steps(piece.step)->mutable_part_ps())[part] += piece.span.duration_ps();
  }
  // For time whose place is known. Charge an account in time order.
  Account Open(Delay delay);
  void ChargeAccount(Account account, Piece piece);
  Delay& delay(Account account) { return *delays_.mutable_delays(account); }

 private:
  HostDelays& delays_;
  std::vector<uint32_t> last_steps_;  // By account.
};

}  // namespace xplainer::run
