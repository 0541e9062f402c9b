#include "plugin/server/http_server.h"

#include <sys/socket.h>

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "absl/strings/ascii.h"
#include "plugin/server/guards.h"
#include "plugin/server/peer_user.h"
#include "xspace/base/error.h"

// Trace viewers put whole event names into the query.
#define CPPHTTPLIB_REQUEST_URI_MAX_LENGTH 131072
#define CPPHTTPLIB_MAX_LINE_LENGTH 262144
// Browsers send every cookie that any program on localhost has set.
#define CPPHTTPLIB_HEADER_MAX_LENGTH 65536
#define CPPHTTPLIB_LISTEN_BACKLOG 512
#include "httplib.h"

namespace xplainer::server {
namespace {

constexpr int kMostConnections = 512;
constexpr time_t kWriteTimeoutSeconds = 120;
constexpr size_t kMostRequestsPerConnection = 100000;
constexpr size_t kLongestRequestBodyBytes = 1 << 20;
// Up to here a body is copied, to leave in one packet with its headers.
constexpr size_t kSmallBodyBytes = 32 << 10;

// Whose connection this thread serves, once a request has looked that up.
thread_local std::optional<uid_t> connection_user;

// In the library's pool, a new connection can wait for seconds behind an idle one that is kept
// alive.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    {
      std::unique_lock lock(mutex_);
      ended_.wait(lock, [this] { return running_ < kMostConnections; });
      ++running_;
    }
    try {
      std::thread(&ThreadPerConnection::Serve, this, serve).detach();
    } catch (const std::system_error&) {
      // The system has no thread to give, as under `ulimit -u`. Later connections wait their turn.
      Serve(serve);
    }
    return true;
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return running_ == 0; });
  }

 private:
  void Serve(const std::function<void()>& serve) {
    connection_user.reset();
    serve();
    const std::scoped_lock lock(mutex_);
    --running_;
    ended_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable ended_;
  int running_ = 0;
};

class ConnectionSink final : public Sink {
 public:
  explicit ConnectionSink(httplib::DataSink& connection) : connection_(connection) {}

  void Write(std::string_view bytes) override {
    // An empty chunk would end the reply.
    if (!bytes.empty() && !connection_.write(bytes.data(), bytes.size())) {
      throw InputError("the client", "hung up");
    }
  }

 private:
  httplib::DataSink& connection_;
};

std::optional<uid_t> UserOf(const httplib::Request& request) {
  if (!connection_user && IsLoopback(request.local_addr)) {
    connection_user = PeerUser({request.remote_addr, request.remote_port},
                               {request.local_addr, request.local_port});
  }
  return connection_user;
}

HttpRequest FromLibrary(const httplib::Request& request) {
  HttpRequest ours = {
      .method = request.method,
      .path = request.path,
      .params = tools::Params(tools::Params::Map(request.params.begin(), request.params.end())),
      .user = UserOf(request),
  };
  for (const auto& [name, value] : request.headers) {
    ours.headers.emplace(absl::AsciiStrToLower(name), value);
  }
  return ours;
}

bool Stream(const std::function<void(Sink&)>& write, httplib::DataSink& connection) {
  try {
    ConnectionSink sink(connection);
    write(sink);
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

// Such a client takes no chunks, and without a length could not tell a reply that is cut off. So
// the body is written twice, first only to count it.
void StreamWithLength(std::function<void(Sink&)> write, const std::string& type,
                      httplib::Response& response) {
  struct Counter final : Sink {
    void Write(std::string_view bytes) override { total += bytes.size(); }
    size_t total = 0;
  } counter;
  write(counter);
  response.set_content_provider(
      counter.total, type,
      [write = std::move(write)](size_t offset, size_t, httplib::DataSink& connection) {
        return offset == 0 && Stream(write, connection);
      });
}

void SetBody(HttpReply reply, bool takes_chunks, httplib::Response& response) {
  std::string type = reply.content_type;
  if (type.starts_with("text/")) type += "; charset=utf-8";
  const std::string_view bytes = reply.body.bytes;
  if (reply.stream && !takes_chunks) {
    StreamWithLength(std::move(reply.stream), type, response);
  } else if (reply.stream) {
    response.set_chunked_content_provider(
        type, [write = std::move(reply.stream)](size_t, httplib::DataSink& connection) {
          if (!Stream(write, connection)) return false;
          connection.done();
          return true;
        });
  } else if (bytes.size() <= kSmallBodyBytes) {
    response.set_content(std::string(bytes), type);
  } else {
    response.set_content_provider(
        bytes.size(), type,
        [body = std::move(reply.body)](size_t offset, size_t size, httplib::DataSink& connection) {
          return connection.write(body.bytes.data() + offset, size);
        });
  }
}

void ToLibrary(HttpReply reply, bool takes_chunks, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  response.set_header("Content-Security-Policy", std::string(reply.security_policy));
  if (reply.is_gzipped) response.set_header("Content-Encoding", "gzip");
  SetBody(std::move(reply), takes_chunks, response);
}

}  // namespace

std::string PercentEncoded(const std::string& text) { return httplib::encode_uri(text); }

HttpServer::HttpServer(Handler handler) : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new ThreadPerConnection; };
  // The library's default, SO_REUSEPORT, would let two servers share a port and its requests.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->set_tcp_nodelay(true);
  server_->set_write_timeout(kWriteTimeoutSeconds);
  server_->set_keep_alive_max_count(kMostRequestsPerConnection);
  server_->set_payload_max_length(kLongestRequestBodyBytes);
  server_->set_default_headers({
      {"Accept-Ranges", "none"},
      {"X-Content-Type-Options", "nosniff"},
      {"Cache-Control", "no-store"},
      {"Vary", "Accept-Encoding"},
  });
  server_->set_pre_routing_handler(
      [handler = std::move(handler)](const httplib::Request& request, httplib::Response& response) {
        // Every reply is whole, and the library has no switch for ignoring a Range header.
        const_cast<httplib::Request&>(request).ranges.clear();
        ToLibrary(handler(FromLibrary(request)), request.version != "HTTP/1.0", response);
        return httplib::Server::HandlerResponse::Handled;
      });
  // After a POST without a length, the library would take the next request for its body.
  server_->set_post_routing_handler(
      [](const httplib::Request& request, httplib::Response& response) {
        if (request.method == "POST" && !response.has_header("Connection")) {
          response.set_header("Connection", "close");
        }
      });
  server_->set_exception_handler(
      [](const httplib::Request&, httplib::Response& response, const std::exception_ptr&) {
        response.headers.erase("Content-Encoding");
        response.status = kInternalError;
      });
  // For requests that the library itself refuses.
  server_->set_error_handler([](const httplib::Request&, httplib::Response& response) {
    if (response.has_header("Content-Type")) return httplib::Server::HandlerResponse::Unhandled;
    response.set_content(httplib::status_message(response.status), std::string(tools::kTextType));
    return httplib::Server::HandlerResponse::Handled;
  });
}

HttpServer::~HttpServer() = default;

std::optional<int> HttpServer::Bind(const std::string& address, int port) {
  server_->stop();  // After a failed attempt, the library refuses another without this.
  errno = 0;
  if (port != 0) return server_->bind_to_port(address, port) ? std::optional(port) : std::nullopt;
  const int chosen = server_->bind_to_any_port(address);
  return chosen > 0 ? std::optional(chosen) : std::nullopt;
}

void HttpServer::Run() {
  if (!server_->listen_after_bind()) throw SystemError("the server's socket");
}

}  // namespace xplainer::server
