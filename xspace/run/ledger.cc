#include "xspace/run/ledger.h"

#include <utility>

namespace xplainer::run {

std::span<const Piece> Overlapping(const Pieces& pieces, TimeSpan span) {
  const auto first = std::ranges::partition_point(
      pieces, [&](const Piece& piece) { return piece.span.end_ps <= span.start_ps; });
  const auto end = std::partition_point(
      first, pieces.end(), [&](const Piece& piece) { return piece.span.start_ps < span.end_ps; });
  return {first, end};
}

Ledger::Ledger(std::span<const Step> steps) : steps_(steps), times_(steps.size()) {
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
  return static_cast<Account>(delays_.size() - 1);
}

std::vector<Delay> Ledger::TakeDelays() {
  std::vector<Delay> charged;
  for (Delay& delay : delays_) {
    if (delay.time_ps() > 0) charged.push_back(std::move(delay));
  }
  return charged;
}

void Ledger::ChargeAccount(Account account, Piece piece) {
  Delay& charged = delay(account);
  Charge(charged.part(), piece);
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
