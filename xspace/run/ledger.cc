#include "xspace/run/ledger.h"

#include <algorithm>
#include <utility>

#include "xspace/base/search_near.h"

namespace xplainer::run {

namespace {

auto EndsBefore(TimeSpan span) {
  return [span](const Piece& piece) { return piece.span.end_ps <= span.start_ps; };
}

std::span<const Piece> OverlappingFrom(Pieces::const_iterator first, const Pieces& pieces,
                                       TimeSpan span) {
  const auto starts_in_time = [&](const Piece& piece) { return piece.span.start_ps < span.end_ps; };
  return {first, PartitionPointNear(first, pieces.end(), first, starts_in_time)};
}

}  // namespace

PieceRewriter::PieceRewriter(Pieces& pieces, size_t added_count)
    : pieces_(pieces), old_count_(pieces.size()) {
  // With room for later rewritings, since pages that stay unwritten cost nothing.
  if (pieces.capacity() < added_count) pieces.reserve(2 * (old_count_ + added_count));
}

void PieceRewriter::WriteAhead(Piece piece) {
  if (read_ < old_count_) {
    overtaken_.push_back(std::exchange(pieces_[read_++], piece));
  } else {
    pieces_.push_back(piece);
  }
  ++written_;
}

std::span<const Piece> Overlapping(const Pieces& pieces, TimeSpan span) {
  return OverlappingFrom(std::ranges::partition_point(pieces, EndsBefore(span)), pieces, span);
}

std::span<const Piece> OverlapFinder::Of(TimeSpan span) {
  last_ = PartitionPointNear(pieces_.begin(), pieces_.end(), last_, EndsBefore(span));
  return OverlappingFrom(last_, pieces_, span);
}

Ledger::Ledger(std::span<const Step> steps, Keep keep)
    : steps_(steps), keep_(keep), times_(steps.size()) {
  int counted = 0;
  for (const Step& step : steps) {
    counted_before_.push_back(counted);
    if (step.counts()) ++counted;
  }
}

Pieces Ledger::Windows() const {
  Pieces pieces;
  for (const Step& step : steps_)
    pieces.push_back({step.window, static_cast<uint32_t>(pieces.size())});
  return pieces;
}

Ledger::Account Ledger::Open(Delay delay) {
  delays_.push_back(std::move(delay));
  last_steps_.push_back(UINT32_MAX);
  last_charges_.push_back(SIZE_MAX);
  return static_cast<Account>(delays_.size() - 1);
}

std::vector<Ledger::Stretch> Ledger::TakeStretches() {
  std::erase_if(stretches_, [](const Stretch& each) { return each.span.duration_ps() == 0; });
  std::ranges::sort(stretches_, {}, [](const Stretch& each) { return each.span.start_ps; });
  std::vector<Stretch> joined;
  for (const Stretch& next : std::exchange(stretches_, {})) {
    Stretch* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->span.end_ps == next.span.start_ps && last->step == next.step &&
        last->part == next.part && last->account == next.account) {
      last->span.end_ps = next.span.end_ps;
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

void Ledger::AddStepCharge(Account account, Piece piece) {
  size_t& last = last_charges_[account];
  if (last == SIZE_MAX || step_charges_[last].step != piece.step) {
    last = step_charges_.size();
    step_charges_.push_back({.step = piece.step, .account = account});
  }
  StepCharge& charge = step_charges_[last];
  charge.time_ps += piece.span.duration_ps();
  ++charge.occurrences;
  const Step& step = steps_[piece.step];
  charge.in_gap_ps +=
      piece.span.OverlapPs({step.window.start_ps, step.window.start_ps + step.details.gap_ps()});
  if (piece.span.duration_ps() > charge.longest.duration_ps()) charge.longest = piece.span;
}

void Ledger::ChargeAccount(Account account, Piece piece) {
  Delay& charged = delay(account);
  Book(charged.part(), account, piece);
  if (keep_ == Keep::kStepCharges) AddStepCharge(account, piece);
  if (!steps_[piece.step].counts()) return;
  if (charged.occurrences() == 0) charged.set_first_step(counted_before_[piece.step]);
  charged.set_occurrences(charged.occurrences() + 1);
  charged.set_time_ps(charged.time_ps() + piece.span.duration_ps());
  if (std::exchange(last_steps_[account], piece.step) != piece.step) {
    charged.set_step_count(charged.step_count() + 1);
  }
  if (piece.span.duration_ps() > charged.longest_ps()) {
    charged.set_longest_start_ps(piece.span.start_ps);
    charged.set_longest_ps(piece.span.duration_ps());
  }
}

}  // namespace xplainer::run
