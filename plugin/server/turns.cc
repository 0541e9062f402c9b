#include "plugin/server/turns.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

namespace xplainer::server {

// Captures beyond the budget leave a quarter of it, so that small runs answer beside them.
Turns::Turn::Turn(Turns& turns, std::string captures, size_t bytes)
    : turns_(turns),
      captures_(std::move(captures)),
      bytes_(std::min(bytes, turns.limits_.bytes / 4 * 3)) {
  std::unique_lock lock(turns.mutex_);
  const uint64_t place = turns.arrived_++;
  turns.changed_.wait(lock, [&] { return turns.admitted_ == place; });
  for (Clock::time_point now = Clock::now(); !turns.HasRoomFor(*this, now); now = Clock::now()) {
    if (const std::optional<Clock::time_point> lapse = turns.NextLapse(now)) {
      turns.changed_.wait_until(lock, *lapse);
    } else {
      turns.changed_.wait(lock);
    }
  }
  ++turns.admitted_;
  turns.changed_.notify_all();
  turns.running_.push_back(this);
}

Turns::Turn::~Turn() {
  const std::scoped_lock lock(turns_.mutex_);
  turns_.running_.remove(this);
  turns_.changed_.notify_all();
}

void Turns::Turn::WaitForClient() {
  const std::scoped_lock lock(turns_.mutex_);
  if (counts_until_ != Clock::time_point::max()) return;
  counts_until_ = Clock::now() + patience_left_;
  turns_.changed_.notify_all();
}

void Turns::Turn::Resume() {
  const std::scoped_lock lock(turns_.mutex_);
  patience_left_ = counts_until_ - Clock::now();
  if (patience_left_ > Clock::duration::zero()) counts_until_ = Clock::time_point::max();
}

bool Turns::HasRoomFor(const Turn& turn, Clock::time_point now) const {
  std::set<std::string_view> captures = {turn.captures_};
  size_t bytes = turn.bytes_;
  size_t count = 1;
  for (const Turn* other : running_) {
    if (other->counts_until_ <= now) continue;
    ++count;
    if (captures.insert(other->captures_).second) bytes += other->bytes_;
  }
  return count <= limits_.turns && bytes <= limits_.bytes;
}

std::optional<Turns::Clock::time_point> Turns::NextLapse(Clock::time_point now) const {
  Clock::time_point next = Clock::time_point::max();
  for (const Turn* turn : running_) {
    if (turn->counts_until_ > now) next = std::min(next, turn->counts_until_);
  }
  return next != Clock::time_point::max() ? std::optional(next) : std::nullopt;
}

}  // namespace xplainer::server
