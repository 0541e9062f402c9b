#include "convert/session/session.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/job/host_names.h"
#include "convert/session/host_choice.h"
#include "convert/session/list_hosts.h"
#include "convert/session/loss_log.h"
#include "convert/session/stored_summary.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"
#include "xspace/import/stored_results.h"

namespace xplainer::session {

Session::Session(std::vector<imports::CaptureFile> files, std::shared_ptr<CaptureCache> cache)
    : state_(std::make_shared<State>(std::move(files), std::move(cache),
                                     std::make_shared<LossLog>())) {}

Session::Session(std::vector<imports::CaptureFile> files, std::shared_ptr<CaptureCache> cache,
                 std::vector<std::string> left_out)
    : Session(std::move(files), std::move(cache)) {
  state_->log->Add(left_out);
  state_->left_out = std::move(left_out);
}

Session Session::Part(std::vector<imports::CaptureFile> files) const {
  Session part(std::move(files), state_->cache);
  part.state_->log = state_->log;
  part.state_->whole = state_->whole;
  return part;
}

std::vector<std::string> Session::Losses() const { return state_->log->All(); }

std::span<const imports::CaptureFile> Session::files() const {
  if (state_->cache == nullptr) return given_files();
  const auto list = [&] {
    return std::make_unique<HostList>(ListHosts(given_files(), *state_->cache));
  };
  return state_->hosts.Get(list).files;
}

std::span<const std::string> Session::NotesOnFiles() const {
  const HostList* hosts = state_->hosts.IfMade();
  return hosts != nullptr ? hosts->notes : std::span<const std::string>();
}

imports::CaptureFile Session::FileOfHost(const std::string& host) const {
  const auto given = std::ranges::find(given_files(), host, &imports::CaptureFile::host);
  if (given != given_files().end()) return *given;
  const size_t dot = std::min(host.rfind('.'), host.size());
  const auto whole =
      std::ranges::find(given_files(), host.substr(0, dot), &imports::CaptureFile::host);
  if (whole == given_files().end() || !whole->MayHoldSeveralHosts() || host.ends_with('.')) {
    return FileCalled(host);
  }
  // A session that opens nothing leaves the check to the one that does.
  if (state_->cache == nullptr) return whole->InnerHost(host.substr(dot + 1));
  const std::vector<imports::CaptureFile> inner = ListHosts({&*whole, 1}, *state_->cache).files;
  const auto found = std::ranges::find(inner, host, &imports::CaptureFile::host);
  if (found != inner.end()) return *found;
  OpenHosts(*whole);  // If it is unreadable, that is the cause to report.
  return FileCalled(host);
}

imports::CaptureFile Session::FileCalled(const std::string& typed) const {
  if (state_->cache != nullptr && std::ranges::all_of(given_files(), IsStoredSummary)) {
    return StoredHostCalled(typed, given_files());
  }
  // Listing the hosts inside the files may take reading them.
  if (given_files().size() > 1) {
    if (auto file = FileOfHostCalled(typed, given_files())) return *std::move(file);
  }
  if (auto file = FileOfHostCalled(typed, files())) return *std::move(file);
  throw UnknownHost(typed, files());
}

Session Session::WithHosts(std::span<const std::string> hosts) const {
  std::vector<imports::CaptureFile> named;
  named.reserve(hosts.size());
  for (const std::string& host : hosts) named.push_back(FileOfHost(host));
  std::vector<imports::CaptureFile> chosen;
  for (const imports::CaptureFile& file : named) {
    const bool is_covered =
        !file.inner_host.empty() &&
        std::ranges::count(named, file.WholeFile().host, &imports::CaptureFile::host) > 0;
    if (!is_covered && std::ranges::count(chosen, file.host, &imports::CaptureFile::host) == 0) {
      chosen.push_back(file);
    }
  }
  const bool same = std::ranges::equal(chosen, given_files(), {}, &imports::CaptureFile::host,
                                       &imports::CaptureFile::host);
  if (same) return *this;
  Session part = Part(std::move(chosen));
  if (part.state_->whole == nullptr) part.state_->whole = state_;
  return part;
}

std::vector<std::shared_ptr<const Capture>> Session::OpenHosts(
    const imports::CaptureFile& file) const {
  std::vector<std::shared_ptr<const Capture>> captures = state_->cache->Open(file);
  for (const std::shared_ptr<const Capture>& capture : captures) state_->log->Add(capture->losses);
  return captures;
}

std::shared_ptr<const Capture> Session::Open(size_t host_index) const {
  const imports::CaptureFile& file = files()[host_index];
  const std::vector<std::shared_ptr<const Capture>> captures = OpenHosts(file);
  if (captures.size() > 1) {
    const std::string loss =
        ValidUtf8(absl::StrCat(ShownPath(file.path), ": only the first of its ", captures.size(),
                               " hosts is read; give it alone"));
    if (file.options.strict) throw Error(Error::Kind::kInput, loss);
    state_->log->Add(std::span(&loss, 1));
  }
  return captures.front();
}

std::shared_ptr<const Capture> Session::OpenIfReadable(size_t host_index) const {
  std::shared_ptr<const Capture> decoded;
  const std::vector<std::string> losses = TryFiles(files().subspan(host_index, 1), [&](size_t) {
    std::shared_ptr<const Capture> capture = Open(host_index);
    capture->EventPlanes();
    decoded = std::move(capture);
  });
  if (decoded == nullptr) state_->log->Add(losses);
  return decoded;
}

bool Session::IsAboutHost(const Error& error) const {
  return std::ranges::any_of(given_files(), [&](const imports::CaptureFile& file) {
    return std::string_view(error.what()).starts_with(file.path);
  });
}

std::vector<std::string> Session::TryFiles(std::span<const imports::CaptureFile> files,
                                           absl::FunctionRef<void(size_t)> read) const {
  std::vector<std::string> losses(files.size());
  ParallelFor(losses.size(), [&](size_t i) {
    try {
      read(i);
    } catch (const Error& error) {
      const bool is_only_file = given_files().size() == 1;
      if (is_only_file || files[i].options.strict || error.kind() == Error::Kind::kUsage) throw;
      losses[i] = ValidUtf8(job::LeftOutLoss(files[i].host, WithShownPaths(error.what())));
    }
  });
  return losses;
}

Session Session::Readable() const {
  const std::span<const imports::CaptureFile> given = given_files();
  if (given.size() == 1) return *this;
  std::vector<std::string> losses = TryFiles(given, [&](size_t i) {
    if (IsStoredSummary(given[i])) ReadSummary(given[i].path);
    if (imports::StoredStem(given[i].path)) return;
    if (digests() != nullptr) return static_cast<void>(DigestOf(given[i]));
    for (const std::shared_ptr<const Capture>& capture : OpenHosts(given[i])) {
      capture->Planes([](const PlaneHeader&) { return true; });
    }
  });
  std::vector<imports::CaptureFile> readable;
  for (size_t i = 0; i < given.size(); ++i) {
    if (losses[i].empty()) readable.push_back(given[i]);
  }
  std::erase(losses, "");
  if (losses.empty()) return *this;
  if (readable.empty()) throw NoReadableHost(losses[0]);
  state_->log->Add(losses);
  Session part = Part(std::move(readable));
  part.state_->left_out = state_->left_out;
  std::ranges::move(losses, std::back_inserter(part.state_->left_out));
  return part;
}

}  // namespace xplainer::session
