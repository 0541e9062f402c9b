#include "convert/query/sources.h"

#include "convert/session/loss_log.h"
#include "convert/tools/common/explaining.h"
#include "convert/xprof/messages.h"
#include "xspace/model/clock.h"

namespace xplainer::query {

double AxisMicroseconds(int64_t ps, int64_t origin_ns, int64_t first_origin_ns) {
  if (origin_ns == first_origin_ns) return PsToUs(ps);
  return static_cast<double>((__int128{origin_ns} - first_origin_ns) * 1000 + ps) / 1e6;
}

const job::Job& Sources::job() {
  if (explanation_ != nullptr) return explanation_->job;
  if (job_ != nullptr) return *job_;
  job_ = std::make_unique<job::Job>(session_.Summarize(summary::kStepsPart),
                                    session_.SummarizeWholeJob(summary::kStepsPart));
  std::ranges::move(xprof::MessageLines(job_->summary()), std::back_inserter(notes));
  return *job_;
}

const explain::Explanation& Sources::explanation() {
  if (explanation_ != nullptr) return *explanation_;
  explanation_ = tools::ExplanationOf(session_);
  std::ranges::copy(explanation_->notes, std::back_inserter(notes));
  return *explanation_;
}

std::shared_ptr<const Capture> Sources::Open(size_t position) {
  std::shared_ptr<const Capture> capture = session_.OpenIfReadable(position);
  if (capture == nullptr) unreadable_.insert(position);
  if (unreadable_.size() == session_.host_count())
    throw session::NoReadableHost(session_.Losses()[0]);
  return capture;
}

int64_t Sources::FirstOriginNs() {
  for (size_t position = 0; !first_origin_ns_; ++position) {
    if (const auto capture = Open(position)) first_origin_ns_ = ClockOriginNs(*capture);
  }
  return *first_origin_ns_;
}

OpenHost::OpenHost(Sources& sources, size_t position, std::shared_ptr<const Capture> capture)
    : sources_(sources),
      position_(position),
      capture_(std::move(capture)),
      origin_ns_(ClockOriginNs(*capture_)) {
  std::ranges::copy(capture_->notes, std::back_inserter(sources.notes));
}

exports::EventTable& OpenHost::events() {
  if (events_) return *events_;
  events_.emplace(*capture_);
  std::ranges::move(events_->timeline().Notes(), std::back_inserter(sources_.notes));
  return *events_;
}

std::optional<int64_t> OpenHost::IdOf(EventRef event) {
  if (!event.exists()) return std::nullopt;
  const std::optional<views::TrackEvent> shown = events().timeline().Find(event);
  return shown ? std::optional(first_id() + events().NumberOf(*shown)) : std::nullopt;
}

double OpenHost::StartMicroseconds(int64_t start_ps) const {
  return AxisMicroseconds(start_ps, origin_ns_, sources_.FirstOriginNs());
}

}  // namespace xplainer::query
