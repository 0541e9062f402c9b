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

Ledger::Ledger(HostDelays& delays) : delays_(delays) {
  for (StepWindow& step : *delays.mutable_steps()) {
    step.mutable_part_ps()->Resize(StepPart_ARRAYSIZE, 0);
  }
}

Pieces Ledger::Steps() const {
  Pieces pieces;
  for (const StepWindow& step : delays_.steps()) {
    pieces.push_back({{step.start_ps(), step.start_ps() + step.duration_ps()},
                      static_cast<uint32_t>(pieces.size())});
  }
  return pieces;
}

Ledger::Account Ledger::Open(Delay delay) {
  *delays_.add_delays() = std::move(delay);
  last_steps_.push_back(UINT32_MAX);
  return delays_.delays_size() - 1;
}

void Ledger::ChargeAccount(Account account, Piece piece) {
  Delay& charged = delay(account);
  Charge(charged.part(), piece);
  if (charged.occurrences() == 0) charged.set_first_step(piece.step);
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
