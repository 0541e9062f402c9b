#pragma once

// Requests and replies, free of the HTTP library.

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "convert/tools/registry/answer.h"
#include "convert/tools/registry/params.h"
#include "xspace/base/sink.h"

namespace xplainer::server {

enum HttpStatus : uint16_t {
  kOk = 200,
  kAccepted = 202,
  kBadRequest = 400,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kTooManyRequests = 429,
  kInternalError = 500,
  kNotImplemented = 501,
};

struct HttpRequest {
  std::string method;
  std::string path;  // Decoded.
  tools::Params params;
  tools::Params::Map headers;  // By lower-case name.
  std::optional<uid_t> user;   // Who sent it, if it came over loopback and that can be told.

  // Empty if absent.
  std::string_view Header(std::string_view lower_case_name) const;
  bool AcceptsGzip() const;
};

// Bytes that `owner` keeps alive, so that a cached answer is sent without a copy.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::string_view bytes;

  static SharedBytes Of(std::string text);
};

struct HttpReply {
  HttpStatus status = kOk;
  std::string content_type;
  std::vector<std::pair<std::string, std::string>> headers;
  // Allows nothing but styles and images that are part of the reply.
  std::string_view security_policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
  bool is_gzipped = false;
  SharedBytes body;
  // If set, writes the body while it is sent. Should it throw, the connection is cut, so that the
  // client cannot take a part for the whole.
  std::function<void(Sink&)> stream;

  static HttpReply Of(std::string_view content_type, std::string body, HttpStatus status = kOk);
  static HttpReply Text(std::string body, HttpStatus status = kOk);

  // Adds the header Xplainer-Notes: the lines, percent-encoded, cut short if they are very long.
  void AddNotes(const std::vector<std::string>& notes);
};

}  // namespace xplainer::server
