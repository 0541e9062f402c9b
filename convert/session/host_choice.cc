#include "convert/session/host_choice.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/job/host_names.h"
#include "convert/session/stored_summary.h"
#include "xspace/import/stored_results.h"

namespace xplainer::session {
namespace {

std::string ListOfHosts(std::span<const job::NamedHost> hosts) {
  constexpr size_t kMostNamed = 20;
  const std::vector<std::string> names =
      job::ShortHostNames(hosts.first(std::min(hosts.size(), kMostNamed)));
  return absl::StrCat(absl::StrJoin(names, ", "), hosts.size() > kMostNamed ? " and more" : "");
}

Error NoHostNamed(std::string_view typed, std::span<const job::NamedHost> hosts) {
  return NotFoundError(absl::StrCat("no host named ", typed, "; there are ", ListOfHosts(hosts)));
}

std::optional<size_t> OnlyHostCalled(std::string_view typed,
                                     std::span<const job::NamedHost> hosts) {
  const std::vector<size_t> found = job::HostsCalled(typed, hosts);
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return found[0];
  std::vector<job::NamedHost> candidates;
  candidates.reserve(found.size());
  for (const size_t position : found) candidates.push_back(hosts[position]);
  throw NotFoundError(
      absl::StrCat("no host named ", typed, "; it could be ", ListOfHosts(candidates)));
}

std::vector<job::NamedHost> NamesOfFiles(std::span<const imports::CaptureFile> files) {
  std::vector<job::NamedHost> hosts;
  // A merged trace starts with the header of its first rank.
  for (const imports::CaptureFile& file : files) {
    hosts.push_back({file.host, file.inner_host.empty() ? file.rank : std::nullopt});
  }
  return hosts;
}

}  // namespace

std::vector<size_t> FilesCalled(std::string_view typed,
                                std::span<const imports::CaptureFile> files) {
  return job::HostsCalled(typed, NamesOfFiles(files));
}

std::optional<imports::CaptureFile> FileOfHostCalled(std::string_view typed,
                                                     std::span<const imports::CaptureFile> files) {
  const std::optional<size_t> found = OnlyHostCalled(typed, NamesOfFiles(files));
  return found ? std::optional(files[*found]) : std::nullopt;
}

Error UnknownHost(std::string_view typed, std::span<const imports::CaptureFile> files) {
  return NoHostNamed(typed, NamesOfFiles(files));
}

bool IsStoredSummary(const imports::CaptureFile& file) {
  return file.path.ends_with(imports::kStoredSummary);
}

imports::CaptureFile StoredHostCalled(std::string_view typed,
                                      std::span<const imports::CaptureFile> summaries) {
  std::deque<std::string> names;
  std::vector<job::NamedHost> hosts;
  std::vector<imports::CaptureFile> files;
  for (const imports::CaptureFile& file : summaries) {
    const Summary stored = ReadSummary(file.path);
    for (const Host& host : stored.hosts()) {
      if (!file.inner_host.empty() && host.name() != file.inner_host) continue;
      hosts.push_back({names.emplace_back(host.name()), job::NameAndRank(host).rank});
      const bool is_all = stored.hosts_size() == 1 || !file.inner_host.empty();
      files.push_back(is_all ? file : file.InnerHost(host.name()));
    }
  }
  const std::optional<size_t> found = OnlyHostCalled(typed, hosts);
  if (!found) throw NoHostNamed(typed, hosts);
  return files[*found];
}

void KeepOnlyHost(std::string_view name, summary::SummaryParts parts, Summary& summary) {
  if ((parts & (summary::kKernelsPart | summary::kOpsPart | summary::kInstructionsPart)) != 0) {
    throw UsageError(absl::StrCat("a summary holds the ops of all its hosts together, so those of ",
                                  name,
                                  " cannot be shown; explain and collectives can show one host, or "
                                  "give that host's capture"));
  }
  auto& hosts = *summary.mutable_hosts();
  const auto found = std::ranges::find(hosts, name, &Host::name);
  if (found == hosts.end()) throw NotFoundError(absl::StrCat("no host named ", name));
  hosts.SwapElements(0, found - hosts.begin());
  hosts.DeleteSubrange(1, hosts.size() - 1);
  summary.clear_host_ops();
  summary.clear_device_ops();
  summary.clear_kernels();
}

}  // namespace xplainer::session
