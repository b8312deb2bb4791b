"""Result folders: their records, the lease, archives and migrations."""
