#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "net/loop_server.h"
#include "net/tls.h"
#include "node/node.h"
#include "node/store/rocks_store.h"
#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::server {

// The members' addresses, in a file beside a node's store. A node that has lost its store finds the
// cluster by them, even if it is its own only seed or its seeds have all left.
class MemberList {
 public:
  explicit MemberList(const std::filesystem::path& data_dir);

  // The seeds, and then the other members. A damaged file lists none.
  std::vector<std::string> With(std::vector<std::string> seeds) const;
  // Writes the file only if the list has changed.
  void Save(const wire::Cluster& cluster);

 private:
  std::filesystem::path path_;
  // One address to a line.
  std::string lines_;
};

// Opens a node's data folder, and repairs it if it is damaged or an old copy.

// Of a damaged folder it keeps the replicas that read whole. DataLoss if even that is impossible.
absl::StatusOr<std::unique_ptr<store::RocksStore>> OpenOrSalvage(
    const std::string& folder, const store::RocksOptions& options);

// Empties a closed folder that is unfit for the reason `why`, so that its node joins as a new one.
// It does so only if the other nodes serve every partition without it, and keeps the data aside.
absl::Status ReplaceFolder(const std::string& folder, const absl::Status& why,
                           std::vector<std::string> seeds, const net::Tls& tls);

// A node with its port, loops and store. Destroying it stops it at once.
class NodeServer {
 public:
  // Takes the port, so that the address is known before the node starts.
  static absl::StatusOr<std::unique_ptr<NodeServer>> Bind(const net::Address& address,
                                                          size_t threads, const net::Tls& cluster);
  ~NodeServer();

  const net::Address& address() const { return server_->address(); }

  void Start(node::NodeOptions options, std::unique_ptr<store::Store> store,
             prometheus::Registry& metrics);
  // Hands over leadership and waits for the requests under way.
  void Drain();

 private:
  explicit NodeServer(std::unique_ptr<net::LoopServer> server) : server_(std::move(server)) {}

  std::unique_ptr<net::LoopServer> server_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<node::Node> node_;
};

}  // namespace roundel::server
