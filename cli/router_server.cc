#include "cli/router_server.h"

#include <atomic>
#include <deque>
#include <thread>

#include "base/log.h"
#include "cli/remote.h"
#include "router/grpc/grpc_door.h"
#include "router/http/server.h"
#include "router/router.h"

namespace roundel::cli {
namespace {

// Lets a request without a deadline of its own run its course.
constexpr Duration kRouterGrace = router::kDefaultTimeout + 1s;
constexpr Duration kReminderInterval = 5s;

// A router, and what runs beside it on its loop.
struct RouterShard {
  RouterShard(net::Worker worker, const std::vector<std::string>& seeds,
              router::RouterOptions options, bool speaks)
      : router(worker, seeds, options) {
    worker.loop.Post([this, speaks] { tasks.Spawn(FindCluster(speaks)); });
  }

  Task<> FindCluster(bool speaks) {
    while (!router.ready()) {
      const absl::StatusOr<cluster::CatalogPtr> catalog =
          co_await router.client().KnownCatalog(router.loop().Now() + kReminderInterval);
      if (speaks && !catalog.ok()) LogWarning("{}", MessageOf(catalog.status()));
    }
    // A seed's copy may lag, but it will do if the catalog has no quorum.
    (co_await router.client().ConfirmedCatalog(router.loop().Now() + 1s)).IgnoreError();
    ready = true;
  }

  router::Router router;
  std::atomic<bool> ready = false;
  TaskScope tasks;
};

}  // namespace

void RouterFlags::Declare(Command& command) {
  command.Flag("--grpc", ListenAddress(), grpc, "Serve the gRPC API here",
               Command::Default(kDefaultEndpoint));
  http.Declare(command);
  command.Switch("--wait-for-indexes", wait_for_indexes,
                 "Answer a write once its global index entries can be read");
}

struct RouterServer::Parts {
  router::RouterOptions options;
  MetricsServer& metrics;
  std::unique_ptr<router::GrpcDoor> grpc;
  std::deque<RouterShard> shards;
  std::unique_ptr<router::http::Server> http;  // Null without --http.
};

absl::StatusOr<std::unique_ptr<RouterServer>> RouterServer::Bind(const RouterFlags& flags,
                                                                 const ServerFlags& server,
                                                                 MetricsServer& metrics) {
  RETURN_IF_ERROR(server.CheckExposure("--grpc", flags.grpc));
  ASSIGN_OR_RETURN(const auto http, flags.http.ToOptions(server.insecure));
  const router::RouterOptions options{.wait_for_indexes = flags.wait_for_indexes};
  auto parts = std::make_unique<Parts>(options, metrics);
  ASSIGN_OR_RETURN(parts->grpc, router::GrpcDoor::Bind(flags.grpc, server.threads));
  if (http) {
    ASSIGN_OR_RETURN(parts->http, router::http::Server::Bind(*http, metrics.registry()));
  }
  return std::unique_ptr<RouterServer>(new RouterServer(std::move(parts)));
}

RouterServer::RouterServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RouterServer::~RouterServer() { parts_->grpc->Stop(); }

absl::Status RouterServer::Serve(std::string_view command, const std::vector<std::string>& seeds,
                                 Lifetime& lifetime) {
  auto& shards = parts_->shards;
  net::GrpcServer& server = parts_->grpc->server();
  router::http::Server* const http = parts_->http.get();
  for (const net::Worker& worker : server.workers()) {
    const size_t loop = shards.size();
    RouterShard& shard = shards.emplace_back(worker, seeds, parts_->options, loop == 0);
    parts_->grpc->Serve(loop, shard.router, parts_->metrics.registry());
    if (http) http->Serve(shard.router);
  }
  server.Start();
  if (http) http->Start();
  std::string addresses = server.address().ToString();
  if (http) addresses += fmt::format(", DynamoDB on http://{}", http->address().ToString());

  const auto ready = [&shards] {
    return std::ranges::all_of(shards, [](const RouterShard& shard) { return shard.ready.load(); });
  };
  if (lifetime.Await(ready)) AnnounceReady(command, addresses, parts_->metrics);

  RETURN_IF_ERROR(lifetime.AwaitEnd());
  const std::jthread meanwhile([http] {
    if (http) http->Drain(kRouterGrace);
  });
  parts_->grpc->Drain(kRouterGrace);
  return absl::OkStatus();
}

}  // namespace roundel::cli
