# The real components that the tests use, all on loopback. Sourced by .ci/run.
# Each exports the variable by which the tests find it.

service_pids=()
postgres_data=
sftp_folder=
seaweed_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/ctrprep-ci/seaweedfs
spark_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/ctrprep-ci/spark

install_services() {
    if ! command -v chromium >/dev/null || ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium postgresql >/dev/null
    fi
    if [[ ! -x /usr/sbin/sshd ]] || ! compgen -G '/usr/lib/*/libnss_wrapper.so' >/dev/null; then
        # Debian would otherwise start a server of its own, on every interface.
        if [[ ! -x /usr/sbin/sshd ]]; then install -D /dev/null /etc/ssh/sshd_not_to_be_run; fi
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            openssh-server libnss-wrapper >/dev/null
    fi
    if [[ ! -x $seaweed_prefix/bin/weed ]] && command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$seaweed_prefix" -c conda-forge seaweedfs || echo "No SeaweedFS; using moto."
    fi
    if ! command -v java >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends default-jre-headless >/dev/null
    fi
    if [[ ! -x $spark_prefix/bin/spark-submit ]]; then
        uv venv --quiet --clear --python .venv "$spark_prefix"
        uv pip install --quiet --python "$spark_prefix" 'pyspark>=4.3,<5'
    fi
}

start_services() {
    export AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy AWS_DEFAULT_REGION=us-east-1
    export AWS_EC2_METADATA_DISABLED=true
    start_postgres
    start_s3 "$1"
    start_sftp "$1"
    start_dask "$1"
    start_hive "$1"
}

stop_services() {
    if ((${#service_pids[@]})); then
        kill "${service_pids[@]}" 2>/dev/null || true
        wait "${service_pids[@]}" 2>/dev/null || true
    fi
    if [[ $postgres_data ]]; then
        as_postgres pg_ctl --silent --pgdata "$postgres_data" --mode immediate stop || true
        rm -rf "$postgres_data"
    fi
    if [[ $sftp_folder ]]; then rm -rf "$sftp_folder"; fi
}

start_postgres() {
    local port
    port=$(free_port)
    postgres_data=$(mktemp -d)
    if ((EUID == 0)); then chown postgres "$postgres_data"; fi
    as_postgres initdb --pgdata "$postgres_data" --auth trust --username prefect --encoding UTF8 >/dev/null
    as_postgres pg_ctl --silent --wait --pgdata "$postgres_data" --log "$postgres_data/log" \
        --options "-h 127.0.0.1 -p $port -k $postgres_data -c fsync=off" start
    export CTRPREP_TEST_POSTGRES=postgresql+asyncpg://prefect@127.0.0.1:$port/postgres
}

# Takes a folder, and the megabytes of each of its 50 volumes.
start_s3() {
    local port
    port=$(free_port)
    if [[ -x $seaweed_prefix/bin/weed ]]; then
        mkdir "$1/s3"
        local ports=() part
        for part in master volume filer; do
            ports+=("-$part.port=$(free_port)" "-$part.port.grpc=$(free_port)")
        done
        in_background "$1/s3.log" "$seaweed_prefix/bin/weed" server -dir="$1/s3" -ip=127.0.0.1 -master.telemetry=false \
            "${ports[@]}" -master.volumeSizeLimitMB="${2:-64}" -volume.max=50 -volume.preStopSeconds=0 \
            -s3 -s3.port="$port" -s3.port.grpc="$(free_port)" -s3.port.iceberg=0
    else
        in_background "$1/s3.log" uv tool run --from 'moto[server]' moto_server --host 127.0.0.1 --port "$port"
    fi
    wait_for_port "$port" "$1/s3.log"
    export CTRPREP_TEST_S3=http://127.0.0.1:$port
}

# The account exists only for this server, through nss_wrapper. It is not root, so it can be refused a folder.
start_sftp() {
    local port password uid=$((EUID ? EUID : 65534))
    port=$(free_port)
    password=$(openssl rand -hex 12)
    sftp_folder=$(mktemp -d)
    chown "$uid" "$sftp_folder"
    if ((EUID == 0)); then mkdir -p /run/sshd; fi
    ssh-keygen -q -t ed25519 -N '' -f "$1/sshd-key"
    {
        echo "logs:$(openssl passwd -6 "$password"):$uid:$(id -g "$uid")::$sftp_folder:/bin/sh"
        getent passwd sshd
    } >"$1/sshd-passwd"
    in_background "$1/sshd.log" env LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD="$1/sshd-passwd" \
        NSS_WRAPPER_GROUP=/etc/group /usr/sbin/sshd -D -e -f /dev/null -h "$1/sshd-key" \
        -o "ListenAddress 127.0.0.1:$port" -o 'PidFile none' -o 'AllowUsers logs' -o 'DisableForwarding yes' \
        -o 'Subsystem sftp internal-sftp' -o 'ForceCommand internal-sftp'
    wait_for_port "$port" "$1/sshd.log"
    mkdir -p "$1/dask-home/.ssh"
    echo "[127.0.0.1]:$port $(<"$1/sshd-key.pub")" >"$1/dask-home/.ssh/known_hosts"
    export CTRPREP_TEST_SFTP=sftp://logs:$password@127.0.0.1:$port$sftp_folder
}

start_dask() {
    local port worker dask=${DASK:-.venv/bin/dask}
    port=$(free_port)
    in_background "$1/dask.log" "$dask" scheduler --host 127.0.0.1 --port "$port" --no-dashboard \
        --dashboard-address 127.0.0.1:0
    wait_for_port "$port" "$1/dask.log"
    for worker in 1 2; do
        in_background "$1/dask-$worker.log" env DO_NOT_TRACK=1 PREFECT_HOME="$1/dask-$worker" \
            HOME="$1/dask-home" XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" \
            "$dask" worker "tcp://127.0.0.1:$port" --host 127.0.0.1 --nthreads 1 --no-dashboard \
            --dashboard-address 127.0.0.1:0 --local-directory "$1/dask-$worker"
    done
    export CTRPREP_TEST_DASK=tcp://127.0.0.1:$port
}

# Spark's HiveServer2, with a Hive metastore on Derby, which writes into the working directory.
start_hive() {
    local port
    port=$(free_port)
    mkdir "$1/hive"
    in_background "$1/hive.log" env --chdir="$1/hive" PATH="$spark_prefix/bin:$PATH" SPARK_LOCAL_IP=127.0.0.1 \
        spark-submit --master 'local[1]' --driver-memory 1g \
        --class org.apache.spark.sql.hive.thriftserver.HiveThriftServer2 \
        --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 \
        --conf spark.sql.warehouse.dir="$1/hive/warehouse" --conf spark.local.dir="$1/hive/scratch" \
        --conf spark.sql.shuffle.partitions=1 spark-internal \
        --hiveconf hive.server2.thrift.bind.host=127.0.0.1 --hiveconf hive.server2.thrift.port="$port" \
        --hiveconf hive.exec.scratchdir="$1/hive/scratch/hive" --hiveconf hive.exec.dynamic.partition.mode=nonstrict
    wait_for_port "$port" "$1/hive.log"
    export CTRPREP_TEST_HIVE=127.0.0.1:$port
}

as_postgres() {
    local programs=(/usr/lib/postgresql/*/bin/"$1")
    shift
    if ((EUID == 0)); then
        (cd / && runuser -u postgres -- "${programs[-1]}" "$@")
    else
        "${programs[-1]}" "$@"
    fi
}

in_background() {
    "${@:2}" >"$1" 2>&1 </dev/null &
    service_pids+=($!)
}

free_port() {
    "${PYTHON:-.venv/bin/python}" -c 'from ctrprep.deployments.ports import free_port; print(free_port())'
}

wait_for_port() {
    for _ in $(seq 240); do
        if (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; then return; fi
        sleep 0.5
    done
    cat "$2" >&2
    return 1
}
