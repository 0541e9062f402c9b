#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>

namespace xplainer::server {

// Bounds the memory of work in progress, by letting requests work only while their captures fit a
// budget together. First come, first served. Safe for many threads.
class Turns {
 public:
  using Clock = std::chrono::steady_clock;

  struct Limits {
    size_t turns = 0;
    size_t bytes = 0;
    // How long, in all, a turn may wait for its client and still hold others up.
    Clock::duration patience = {};
  };

  // Lasts from construction, which waits for it, to destruction.
  class Turn {
   public:
    // Turns with the same `captures` share their `bytes`.
    Turn(Turns& turns, std::string captures, size_t bytes);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    // Call these around anything that a client can stall.
    void WaitForClient();
    void Resume();

   private:
    friend class Turns;

    Turns& turns_;
    const std::string captures_;
    const size_t bytes_;
    Clock::duration patience_left_ = turns_.limits_.patience;
    Clock::time_point counts_until_ = Clock::time_point::max();
  };

  explicit Turns(Limits limits) : limits_(limits) {}

 private:
  bool HasRoomFor(const Turn& turn, Clock::time_point now) const;
  std::optional<Clock::time_point> NextLapse(Clock::time_point now) const;

  const Limits limits_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Turn*> running_;
  uint64_t arrived_ = 0;
  uint64_t admitted_ = 0;
};

}  // namespace xplainer::server
