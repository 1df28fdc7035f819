# shellcheck shell=bash disable=SC2034,SC2154
# The servers of scripts/with-servers. Each has a URL without its port, and four functions:
#
#   provide_NAME     finds or installs the programs, or fails
#   prepare_NAME     fills the empty folder $data/NAME, in a subshell
#   run_NAME PORT    becomes the server, in a subshell
#   ready_NAME PORT  succeeds once the server takes requests
#
# Time zones other than UTC show up conversions that only work by luck.

password=test$RANDOM$RANDOM
declare -A urls=(
    [postgres]=postgres://postgres:$password@127.0.0.1
    [timescale]=postgres://postgres@127.0.0.1
    [mysql]=mysql://root@127.0.0.1
    [mariadb]=mysql://root@127.0.0.1
    [mongodb]=mongodb://127.0.0.1
    [mongodb_replicas]=mongodb://127.0.0.1
    [s3]=http://127.0.0.1
)

postgres_fast=() innodb_fast=() mongodb_fast=()
if [[ ${ONEFOLD_SERVERS_DURABLE:-} != 1 ]]; then
    postgres_fast=(-c fsync=off -c synchronous_commit=off -c full_page_writes=off)
    innodb_fast=(--innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0 --sync-binlog=0)
    mongodb_fast=(--wiredTigerCacheSizeGB 0.25 --wiredTigerEngineConfigString 'checkpoint_sync=false,transaction_sync=(method=none)')
fi

logged() { grep -qs "$2" "$data/$1.log"; }

# PostgreSQL and TimescaleDB

if ((EUID == 0)); then
    postgres_user=nobody
    as_postgres=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
else
    postgres_user=$EUID
    as_postgres=(env)
fi

# create_cluster NAME INITDB OPTION...
create_cluster() {
    chown "$postgres_user" "$data/$1"
    cd / && "${as_postgres[@]}" "${@:2}" -D "$data/$1" -U postgres -E UTF8 --no-locale --no-sync
}

# run_cluster NAME PORT POSTGRES OPTION...
run_cluster() {
    cd / && exec "${as_postgres[@]}" "${@:3}" -D "$data/$1" -h 127.0.0.1 -p "$2" -k '' \
        -c timezone=Asia/Bangkok -c lc_messages=C "${postgres_fast[@]}"
}

provide_postgres() { provide postgres postgresql; }
prepare_postgres() {
    echo "$password" >"$data/password"
    chown "$postgres_user" "$data/password"
    create_cluster postgres initdb -A scram-sha-256 --pwfile="$data/password"
    # PostgreSQL refuses a key that is not its own.
    install -m 600 -o "$postgres_user" "$data"/tls/server.{pem,key} "$data/postgres"
}
run_postgres() { run_cluster postgres "$1" postgres -c ssl=on -c ssl_cert_file=server.pem -c ssl_key_file=server.key; }
ready_postgres() { logged postgres 'ready to accept connections'; }

timescale_bin=usr/lib/postgresql/17/bin
provide_timescale() {
    from_debian timescale trixie postgresql-17-timescaledb $timescale_bin/{initdb,postgres} ||
        skip TimescaleDB "it comes from Debian 13's packages, through Debian's apt"
}
prepare_timescale() { create_cluster timescale "$installed/timescale/$timescale_bin/initdb" -A trust; }
run_timescale() {
    run_cluster timescale "$1" "$installed/timescale/$timescale_bin/postgres" \
        -c shared_preload_libraries=timescaledb -c timescaledb.telemetry_level=off
}
ready_timescale() { logged timescale 'ready to accept connections'; }

# MySQL and MariaDB

# innodb_options NAME: leaves them in $options.
innodb_options() {
    # MariaDB deletes the temporary tables it finds at start, so the folder cannot be shared.
    mkdir -p "$data/$1.tmp"
    options=(--no-defaults --datadir="$data/$1" --tmpdir="$data/$1.tmp" "${innodb_fast[@]}")
    if ((EUID == 0)); then options+=(--user=root); fi
}

# run_innodb NAME PORT SERVER OPTION...
run_innodb() {
    innodb_options "$1"
    exec "$3" "${options[@]}" --bind-address=127.0.0.1 --port="$2" --socket="$data/$1.sock" --default-time-zone=+07:00 "${@:4}"
}

provide_mysql() {
    # MariaDB installs a mysqld too.
    mysqld=$(command -v mysqld) && [[ $("$mysqld" --version) != *MariaDB* ]] && return
    mysqld=$installed/mysqld/bin/mysqld
    from_conda mysqld mysql-server
}
prepare_mysql() {
    innodb_options mysql
    "$mysqld" "${options[@]}" --initialize-insecure --auto-generate-certs=OFF
}
run_mysql() {
    run_innodb mysql "$1" "$mysqld" --mysqlx=OFF --local-infile=1 \
        --ssl-ca="$data/tls/ca.pem" --ssl-cert="$data/tls/server.pem" --ssl-key="$data/tls/server.key"
}
ready_mysql() { logged mysql 'mysqld: ready for connections'; }

provide_mariadb() {
    local release
    if mariadbd=$(command -v mariadbd) && command -v mariadb-install-db >/dev/null; then
        mariadb_install=(mariadb-install-db) mariadb_base=()
    elif release=$(debian_release); then
        local usr=$installed/mariadb/usr
        mariadbd=$usr/sbin/mariadbd mariadb_install=("$usr/bin/mariadb-install-db") mariadb_base=(--basedir="$usr")
        from_debian mariadb "$release" 'mariadb-server-core mariadb-client-core' usr/sbin/mariadbd usr/bin/my_print_defaults ||
            miss MariaDB "its packages could not be unpacked"
    else
        skip MariaDB "install it"
    fi
}
prepare_mariadb() {
    innodb_options mariadb
    "${mariadb_install[@]}" "${options[@]}" "${mariadb_base[@]}" --auth-root-authentication-method=normal --skip-test-db --force
}
run_mariadb() { run_innodb mariadb "$1" "$mariadbd" "${mariadb_base[@]}" --local-infile=0 --skip-ssl; }
ready_mariadb() { logged mariadb 'ready for connections'; }

# MongoDB

# run_mongod NAME PORT OPTION...
run_mongod() {
    exec mongod --dbpath "$data/$1" --bind_ip 127.0.0.1 --port "$2" --nounixsocket "${mongodb_fast[@]}" "${@:3}"
}

provide_mongodb() { provide mongod mongodb=8.0; }
prepare_mongodb() { (umask 077 && cat "$data"/tls/server.{pem,key} >"$data/tls/mongodb.pem"); }
run_mongodb() {
    run_mongod mongodb "$1" --tlsMode allowTLS --tlsCertificateKeyFile "$data/tls/mongodb.pem" \
        --tlsCAFile "$data/tls/ca.pem" --tlsAllowConnectionsWithoutCertificates
}
ready_mongodb() { logged mongodb 'Waiting for connections'; }

provide_mongodb_replicas() { provide_mongodb; }
prepare_mongodb_replicas() { :; }
run_mongodb_replicas() { run_mongod mongodb_replicas "$1" --replSet rs0; }
ready_mongodb_replicas() { logged mongodb_replicas 'Waiting for connections'; }

# MinIO

provide_s3() { provide minio minio-server; }
prepare_s3() { mkdir "$data/s3/onefold"; }
run_s3() {
    # An empty environment keeps the user's own MinIO settings and cloud keys out.
    exec env -i HOME="$data" MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
        MINIO_ROOT_USER=testkey MINIO_ROOT_PASSWORD=testsecret \
        "$(command -v minio)" server "$data/s3" --address "127.0.0.1:$1"
}
ready_s3() { logged s3 '^API: '; }
