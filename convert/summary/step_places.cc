// Each step's main places, so that one step can be explained from a summary.

#include <algorithm>
#include <bitset>
#include <tuple>

#include "convert/summary/sections.h"

namespace xplainer::summary {
namespace {

// The steps share this many places. Beyond its share, a step keeps the largest of each part.
constexpr size_t kMostPlacesInAll = 16384;

void AddPlace(const run::Ledger::StepCharge& charge, StepWindow& step) {
  StepPlace& place = *step.mutable_details()->add_places();
  place.set_delay(charge.account);
  place.set_time_ps(charge.time_ps);
  place.set_occurrences(charge.occurrences);
  place.set_longest_start_ps(charge.longest.start_ps);
  place.set_longest_ps(charge.longest.duration_ps());
  place.set_in_gap_ps(charge.in_gap_ps);
}

}  // namespace

void AddPlaces(run::Ledger ledger, std::span<StepWindow* const> steps, HostDelays& delays) {
  LargeVector<run::Ledger::StepCharge> charges = ledger.TakeStepCharges();
  std::ranges::sort(charges, {}, [](const run::Ledger::StepCharge& charge) {
    return std::tuple(charge.step, -charge.time_ps, charge.account);
  });
  std::vector<bool> is_named(ledger.account_count());
  std::vector<run::Ledger::StepCharge> kept;
  const size_t places_per_step = kMostPlacesInAll / steps.size();
  size_t rank = 0;
  std::bitset<StepPart_ARRAYSIZE> has_part;
  for (size_t i = 0; i < charges.size(); ++i, ++rank) {
    if (i > 0 && charges[i].step != charges[i - 1].step) {
      rank = 0;
      has_part.reset();
    }
    const StepPart part = ledger.delay(charges[i].account).part();
    if (charges[i].time_ps == 0 || (rank >= places_per_step && has_part[part])) continue;
    has_part.set(part);
    is_named[charges[i].account] = true;
    kept.push_back(charges[i]);
  }
  std::vector<int> positions(ledger.account_count());
  for (int account = 0; account < ledger.account_count(); ++account) {
    if (!is_named[account] && ledger.delay(account).time_ps() == 0) continue;
    positions[account] = delays.delays_size();
    *delays.add_delays() = std::move(ledger.delay(account));
  }
  for (run::Ledger::StepCharge& charge : kept) {
    charge.account = positions[charge.account];
    AddPlace(charge, *steps[charge.step]);
  }
}

}  // namespace xplainer::summary
