#include "server/router_server.h"

#include <prometheus/registry.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <deque>
#include <thread>

#include "base/log.h"
#include "router/console/site.h"
#include "router/grpc/grpc_door.h"
#include "router/http/server.h"
#include "router/scheduler.h"
#include "server/audit_file.h"
#include "server/certificate_watcher.h"
#include "server/schedule_gauges.h"
#include "server/trigger_gauges.h"

namespace roundel::server {
namespace {

// Lets a request without a deadline of its own run its course.
constexpr Duration kRouterGrace = router::kDefaultTimeout + 1s;
constexpr Duration kReminderInterval = 5s;
constexpr size_t kMaxConsoleConnections = 256;

// A router, and what runs beside it on its loop.
struct RouterLoop {
  RouterLoop(net::Worker worker, const std::vector<std::string>& seeds,
             const router::RouterOptions& options, bool speaks)
      : router(worker, seeds, options) {
    worker.loop.Post([this, speaks] { tasks.Spawn(FindCluster(speaks)); });
  }

  Task<> FindCluster(bool speaks) {
    while (router.proxy().catalog() == nullptr) {
      const absl::StatusOr<cluster::CatalogPtr> catalog =
          co_await router.proxy().KnownCatalog(router.loop().Now() + kReminderInterval);
      if (speaks && !catalog.ok()) LogWarning("{}", MessageOf(catalog.status()));
    }
    // A seed's copy may lag, but it will do if the catalog has no quorum.
    (co_await router.proxy().ConfirmedCatalog(router.loop().Now() + 1s)).IgnoreError();
    ready = true;
  }

  router::Router router;
  std::atomic<bool> ready = false;
  TaskScope tasks;
};

// Routers on different machines that listen everywhere must not pass for one.
std::string NameOfRouter(net::Address address) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (address.IsWildcard() && gethostname(host.data(), host.size()) == 0)
    address.host = host.data();
  return address.ToString();
}

using HttpServer = std::unique_ptr<router::http::Server>;

absl::StatusOr<HttpServer> BindConsole(const std::optional<net::Address>& address,
                                       const net::Tls& tls, Budget& bodies,
                                       prometheus::Registry& registry) {
  router::http::Options options{
      .address = address.value_or(net::Address{"127.0.0.1", kDevConsolePort}),
      .tls = tls,
      .max_connections = kMaxConsoleConnections};
  options.site = router::console::MakeSite(options.address, tls.enabled());
  absl::StatusOr<HttpServer> server = router::http::Server::Bind(options, bodies, registry);
  if (server.ok() || address) return server;
  // A port that nobody asked for must not keep a second `roundel dev` from starting.
  options.address.port = 0;
  return router::http::Server::Bind(options, bodies, registry);
}

}  // namespace

std::string RouterAddresses::ToString() const {
  return grpc + (dynamodb_url.empty() ? "" : ", DynamoDB on " + dynamodb_url) +
         (console_url.empty() ? "" : ", console on " + console_url);
}

struct RouterServer::Parts {
  router::RouterOptions options;
  prometheus::Registry& metrics;
  std::string_view scheme;
  std::unique_ptr<router::Memory> memory;
  // Null if there is no audit log.
  std::unique_ptr<AuditFile> audit;
  std::unique_ptr<router::GrpcDoor> grpc;
  // One for each loop, and one for each bulk loop.
  std::deque<RouterLoop> loops;
  std::deque<router::Scheduler> schedulers;
  // Never shown, so that the console's connections do not pass for the HTTP door's.
  prometheus::Registry console_metrics;
  // Each is null without its flag.
  HttpServer http;
  HttpServer console;
  std::deque<CertificateWatcher> certificates;
  DoJob do_job;
  std::optional<ScheduleGauges> schedule_gauges;
  std::optional<TriggerGauges> trigger_gauges;
  std::optional<JobRunner> jobs;
};

absl::StatusOr<std::unique_ptr<RouterServer>> RouterServer::Bind(RouterServerOptions options,
                                                                 prometheus::Registry& metrics) {
  const net::Tls& tls = options.door_tls;
  auto parts =
      std::make_unique<Parts>(std::move(options.router), metrics, tls.enabled() ? "https" : "http",
                              std::make_unique<router::Memory>(options.memory_bytes));
  if (options.audit_log) {
    ASSIGN_OR_RETURN(parts->audit, AuditFile::Open(*options.audit_log, metrics));
    parts->options.log.audit = std::bind_front(&AuditFile::Add, parts->audit.get());
  }
  ASSIGN_OR_RETURN(parts->grpc,
                   router::GrpcDoor::Bind(options.grpc, options.threads, tls, options.cluster_tls));
  parts->certificates.emplace_back("router", tls, metrics);
  parts->certificates.emplace_back("cluster", options.cluster_tls, metrics);
  parts->options.address = NameOfRouter(parts->grpc->server().address());
  parts->options.runs_jobs = options.do_job != nullptr;
  parts->do_job = std::move(options.do_job);
  if (options.http) {
    options.http->tls = tls;
    ASSIGN_OR_RETURN(parts->http,
                     router::http::Server::Bind(*options.http, parts->memory->bodies, metrics));
  }
  if (options.console || options.console_by_default) {
    ASSIGN_OR_RETURN(parts->console, BindConsole(options.console, tls, parts->memory->bodies,
                                                 parts->console_metrics));
  }
  return std::unique_ptr<RouterServer>(new RouterServer(std::move(parts)));
}

RouterServer::RouterServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RouterServer::~RouterServer() { parts_->grpc->Stop(); }

const std::string& RouterServer::name() const { return parts_->options.address; }

absl::Status RouterServer::Serve(const std::vector<std::string>& seeds, Lifetime& lifetime,
                                 const std::function<void(const RouterAddresses&)>& on_ready) {
  auto& loops = parts_->loops;
  net::LoopServer& server = parts_->grpc->server();
  router::http::Server* const http = parts_->http.get();
  router::http::Server* const console = parts_->console.get();
  const std::vector<net::Worker> workers = server.workers();
  const std::vector<net::Worker> bulk_workers = server.bulk_workers();
  for (size_t loop = 0; loop < workers.size(); ++loop) {
    RouterLoop& main = loops.emplace_back(workers[loop], seeds, parts_->options, loop == 0);
    RouterLoop& bulk = loops.emplace_back(bulk_workers[loop], seeds, parts_->options, false);
    router::Scheduler& scheduler =
        parts_->schedulers.emplace_back(main.router, bulk.router, *parts_->memory, parts_->metrics);
    parts_->grpc->Serve(scheduler, parts_->metrics);
    if (http) http->Serve(scheduler, server.loop(loop));
    if (console && loop == 0) console->Serve(scheduler, server.loop(loop));
  }
  parts_->schedule_gauges.emplace(loops.front().router, parts_->metrics);
  parts_->trigger_gauges.emplace(loops.front().router, parts_->metrics);
  std::optional<JobRunner>& jobs = parts_->jobs;
  if (parts_->do_job)
    jobs.emplace(parts_->schedulers.back(), parts_->options.address, parts_->do_job);
  parts_->grpc->Start();
  if (http) http->Start();
  if (console) console->Start();
  const auto url_of = [this](const router::http::Server* door) {
    return door ? fmt::format("{}://{}", parts_->scheme, door->address().ToString()) : "";
  };
  const RouterAddresses addresses{server.address().ToString(), url_of(http), url_of(console)};

  const auto ready = [&loops] {
    return std::ranges::all_of(loops, [](const RouterLoop& loop) { return loop.ready.load(); });
  };
  if (lifetime.Await(ready)) on_ready(addresses);
  if (parts_->audit) parts_->audit->Start();

  const absl::Status ended = lifetime.AwaitEnd();
  if (jobs) jobs->Stop();
  RETURN_IF_ERROR(ended);
  const std::jthread meanwhile([http, console] {
    if (http) http->Drain(kRouterGrace);
    if (console) console->Drain(0s);
  });
  parts_->grpc->Drain(kRouterGrace);
  return absl::OkStatus();
}

}  // namespace roundel::server
