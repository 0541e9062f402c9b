#pragma once

// What the tables are read from. Each thing is made when a statement first needs it.

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "convert/explain/explanation.h"
#include "convert/export/event_table.h"
#include "convert/session/session.h"

namespace xplainer::query {

// A host's events have the ids from its position times this.
constexpr int64_t kIdsPerHost = 10'000'000'000;

// The hosts share one axis, as in `export events`: it counts from the first host's time 0.
double AxisMicroseconds(int64_t ps, int64_t origin_ns, int64_t first_origin_ns);

class Sources {
 public:
  explicit Sources(session::Session session) : session_(std::move(session)) {}

  const session::Session& session() const { return session_; }
  const job::Job& job();
  const explain::Explanation& explanation();
  // Decoded. Null for an unreadable host among several, which becomes a loss of the session.
  std::shared_ptr<const Capture> Open(size_t position);
  int64_t FirstOriginNs();

  // What was skipped or guessed in what has been read.
  std::vector<std::string> notes;

 private:
  session::Session session_;
  std::unique_ptr<job::Job> job_;
  std::shared_ptr<const explain::Explanation> explanation_;
  std::optional<int64_t> first_origin_ns_;
  std::set<size_t> unreadable_;
};

class OpenHost {
 public:
  OpenHost(Sources& sources, size_t position, std::shared_ptr<const Capture> capture);

  Sources& sources() const { return sources_; }
  const Capture& capture() const { return *capture_; }
  exports::EventTable& events();

  int64_t first_id() const { return static_cast<int64_t>(position_) * kIdsPerHost; }
  // Nothing if there is no such event, or no timeline shows it.
  std::optional<int64_t> IdOf(EventRef event);
  double StartMicroseconds(int64_t start_ps) const;

 private:
  Sources& sources_;
  size_t position_;
  std::shared_ptr<const Capture> capture_;
  int64_t origin_ns_;
  std::optional<exports::EventTable> events_;
};

}  // namespace xplainer::query
