#pragma once

#include "client/client.h"
#include "cluster/job_worker.h"
#include "encryption/key.h"

namespace roundel::jobs {

// Whether this process has been given a key for S3, in AWS's variables or in a profile. It contacts
// nobody and runs no credential_process, so the key may still turn out to be wrong.
bool HasKeyForS3();

// Does the lease's job, through `transport`, and ends the lease. It returns within a second or two
// of the lease's being stopped. Backups are encrypted if there are `keys`.
void Run(cluster::Lease& lease, const encryption::KeySource& keys, client::Transport transport);

}  // namespace roundel::jobs
