#include "cli/help.hpp"

#include <algorithm>
#include <array>

namespace hetq {
namespace {

constexpr std::string_view kTargetOptions = R"(
  --on TARGET   local, slurm, ssh://HOST, or the path of a site file, slurm.conf
                or snapshot (or set HETQ_ON).
                Default: slurm if it is set up, else local
  --site FILE   a site file that adds facts to the target (or set HETQ_SITE)
)";

constexpr std::string_view kNeeds = R"(
Needs go in -C, beside the site's own tags. Quote them. Join them with & and |,
which are read left to right.
  GPU numbers    vram>=80G  cc>=8.0  fp64>=20  fp32>=60  bandwidth>=2T
                 usable>=71.5G
  GPU names      gpu=h100  gpu!=p100  gen>=ampere  vendor=amd  target=gfx942
  GPU abilities  fp64 bf16 fp8 tensor rt nvlink xgmi unified coherent mig
                 cuda hip sycl whole anygpu
  Host           arch=aarch64  cpu=epyc-7513  uarch=zen3  ghz>=3
                 infiniband confidential
  A binary's     elf=aarch64  kernels=sm_80+compute_90
)";

constexpr std::string_view kSources = R"(
Or let hetq work the needs out:
  --for NAME    an application or a kind: pytorch, vllm, gromacs, cfd, ...
  --model MODEL a config.json, its folder, a name in the Hugging Face cache, or
                a size such as 70B. With no --gpus, hetq finds how many
  --dtype TYPE  its weights: fp32, fp16, bf16, fp8, int8 or int4
  --context N, --batch N
                tokens in a sequence (4096), and sequences at once (1)
  --train WAY   full, lora or qlora
  --shard WAY   fsdp (the default), zero1, zero2, zero3 or none
  --binary PATH leave out nodes that cannot run it. A command that is a binary
                is checked anyway, unless PATH is none
)";

struct Page {
  std::string_view command;
  std::string_view usage;  ///< With a line end after it for a command that takes no target.
  std::string_view examples;
  bool takes_needs = false;
  bool takes_sources = false;
};

constexpr auto kPages = std::to_array<Page>({
    {"gpus", R"(Usage: hetq gpus [OPTION]...
Show each GPU model: its figures (rates in TFLOPS), how many are free, and with
which partition and account you can use it.

  -C NEEDS      only GPUs that meet these
  -p LIST       only these partitions
  -A ACCOUNT    show what this account may use
  --catalogue   list every GPU that hetq knows instead
  --json        print JSON)",
     R"(  hetq gpus
  hetq gpus -C 'vram>=80G' --on examples/vacc.toml
)",
     true},
    {"nodes", R"(Usage: hetq nodes [OPTION]... [NODES]...
Show the nodes. Those that look alike share a row. One node, asked for by name,
is shown in full, with its topology.

  -C NEEDS      only nodes that meet these
  -p LIST       only these partitions
  --json        print JSON)",
     R"(  hetq nodes -p gpu
  hetq nodes 'gc[001-004]' --on examples/cosma.toml
)",
     true},
    {"fit", R"(Usage: hetq fit [OPTION]... [SCRIPT]
Say where a request can run, and when it would start and finish on each GPU
model: the median, with the 10th and 90th percentiles in brackets. If it cannot
run, say why, and list the nearest requests that can. It takes sbatch's options
and scripts, and submits nothing. The job's name (-J) finds its earlier runs.
Exit status: 0 if it can run, 1 if not, 2 for bad input.

  --guide       ask what the job is, and end with its #SBATCH lines
  --speeds FILE a table of each job name's speed on each GPU
  --json        print JSON)",
     R"(  hetq fit --gpus=2 -C 'vram>=80G&fp64' -t 4:00:00
  hetq fit train.sh --on examples/vacc.toml
  hetq fit --for vllm --model 70B --on examples/vacc.toml
)",
     true, true},
    {"submit", R"(Usage: hetq submit [OPTION]... SCRIPT [ARGUMENT]...
Queue a batch job. It takes sbatch's options and #SBATCH lines, plus needs.
hetq's own options go before the script, or on #HETQ lines in it.

  --wrap=TEXT   run a shell command instead of a script
  --each gpu    run it once on every GPU model that the request allows
  -W, --wait    wait for the job, and exit as it did
  --choose=soonest
                leave out GPUs on which the job would clearly finish later;
                the default for a job with needs
  --choose=as-asked
                offer the job every GPU that fits
  --speeds FILE on Slurm, a table of each job name's speed on each GPU
  --share-gpu=SIZE
                on this machine, take only that much of one GPU's memory
  --dry-run     print the plain sbatch command, and submit nothing
  --json        print JSON)",
     R"(  hetq submit --gpus=2 -C 'vram>=80G&fp64' job.sh
  hetq submit --dry-run --gpus=1 -C 'gen>=hopper' --wrap=nvidia-smi
)",
     true, true},
    {"run", R"(Usage: hetq run [OPTION]... COMMAND [ARGUMENT]...
Run a command as a job, with its input and output here, and exit as it did.
It takes srun's options, plus needs.

  --dry-run     print the plain srun command, and run nothing)",
     R"(  hetq run --gpus=1 -C bf16 python train.py
  hetq run -c 2 make -j2
)",
     true, true},
    {"shell", R"(Usage: hetq shell [OPTION]...
Start your shell as a job. It takes srun's options, plus needs.

  --dry-run     print the plain srun command, and run nothing)",
     R"(  hetq shell --gpus=1 -C 'gpu=a100&vram>=80G' -t 30
)",
     true, true},
    {"toolchain", R"(Usage: hetq toolchain [OPTION]... [GPU|NODE]...
       hetq toolchain [OPTION]... BINARY
Say how to build for those GPUs here, or for all: the compiler, its flags and
the CMake variables, with one fat binary for as many as can share one. Given an
executable or a library, say what it was built for and which nodes can run it.
Exit status: 1 if no compiler here will do, or no node can run it.

  --shell       print lines to eval
  --json        print JSON)",
     R"(  hetq toolchain a100 h100 --on examples/cosma.toml
  hetq toolchain mi300x --shell --on examples/cosma.toml
  hetq toolchain ./solver
)"},
    {"jobs", R"(Usage: hetq jobs [OPTION]... [ID]...
Show the queue with forecasts, and your jobs that have just ended.

  --me          only your jobs
  -u USER       only this user's
  -a, --all     also those that ended in the last 7 days
  --tasks       a line for each task of an array, not one for the array
  --speeds FILE a table of each job name's speed on each GPU
  --json        print JSON)",
     R"(  hetq jobs --me
  hetq jobs 4711 --json
)"},
    {"why", R"(Usage: hetq why [OPTION]... ID
Say what a job waits for, when it should start, and which small changes would
start it sooner. For a job that has failed, say why, and what to ask for next.

  --speeds FILE a table of each job name's speed on each GPU
  --json        print JSON)",
     R"(  hetq why 4711
  hetq why 4711_3 --json
)"},
    {"simulate", R"(Usage: hetq simulate [OPTION]... TRACE
Replay `sacct -P` text or an SWF file on an empty cluster, and report waits,
turnaround, time lost and use. Several targets, --add and a list for --choose
each give scenarios to compare.

  --speeds FILE scale run times and limits by this table of speeds
  --choose LIST as-asked (the default); soonest, as `submit` chooses; fastest,
                in which each job waits for its fastest GPU
  --add GPU:N   also try it with that many more GPUs; may be repeated
  --backtest    score forecasts against the starts that the trace records
  --html FILE   write a report with charts
  --json        print JSON)",
     R"(  hetq simulate sacct.txt --on slurm --add h200:8 --html report.html
  hetq simulate sacct.txt --on slurm.conf --speeds speeds.csv --choose=soonest
)"},
    {"logs", R"(Usage: hetq logs [OPTION]... ID
Print a job's output.

  -f, --follow  keep printing until the job ends
  -n LINES      only the last lines
  -e, --error   its standard error, where that has a file of its own
  --json        print JSON)",
     R"(  hetq logs 4711
  hetq logs -f -n 20 4711_3
)"},
    {"cancel", R"(Usage: hetq cancel [OPTION]... ID...
End jobs, or take them out of the queue.

  -s SIGNAL     send this signal instead
  --json        print JSON)",
     R"(  hetq cancel 4711 4712
  hetq cancel -s USR1 4711
)"},
    {"update", R"(Usage: hetq update [OPTION]... ID...
Change jobs. Of a running job, only the time limit, name and comment can change.

  --hold, --release
                keep a job from starting, or let it start again
  --throttle=N  run at most N tasks of an array at once; 0 for no limit
  --json        print JSON
It also takes these options of sbatch. An empty value takes one away.
  -t --time-min -J --comment -p -A -q --reservation -C --prefer -w -x -N -n -c
  --ntasks-per-node --mincpus --mem --mem-per-cpu -G --gpus-per-node --gres -d
  --begin --nice -o --wckey)",
     R"(  hetq update 4711 -t 2:00:00 -C 'vram>=40G'
  hetq update --hold 4711 4712
)",
     true},
    {"retry", R"(Usage: hetq retry [OPTION]... ID...
Run batch jobs that have ended again, and print the ids that they run under.

  --failed      only the jobs, or an array's tasks, that did not complete
  --json        print JSON)",
     R"(  hetq retry 4711
  hetq retry --failed 4712
)"},
    {"usage", R"(Usage: hetq usage [OPTION]...
Show the GPU and CPU hours that jobs have held, by user, account and GPU model.

  --me          only yours
  -u USER       only this user's
  --since TIME  such as 2027-01-01 or now-7days. Default: the last 30 days
  --json        print JSON)",
     R"(  hetq usage --me
  hetq usage --since now-7days --json
)"},
    {"drain", R"(Usage: hetq drain [OPTION]... [NODES]...
Give no new job these nodes, or these GPUs. Running jobs carry on. On one
machine, the node need not be named.

  --gpu LIST    only these GPUs, by number or UUID; not on Slurm
  --reason TEXT what `hetq nodes` is to say)",
     R"(  hetq drain --gpu 3 --reason 'fan rattles'
  hetq drain 'gc[001-004]' --reason upgrade
)"},
    {"resume", R"(Usage: hetq resume [OPTION]... [NODES]...
Put drained nodes, or GPUs, back into service.

  --gpu LIST    only these GPUs, by number or UUID)",
     R"(  hetq resume --gpu 3
  hetq resume 'gc[001-004]'
)"},
    {"discover", R"(Usage: hetq discover [OPTION]... [SOURCE]...
Find CPUs, memory, GPUs, links and InfiniBand, and print them as a site file.
A source is local (the default), ssh://HOSTS, slurm for each of its nodes by
ssh, or a capture. Hosts need no hetq. A host whose GPU driver fails or hangs is
reported and left out, and the exit status is then 3.

  -o FILE       write it there; if that is a site file, enter the hardware in it
  --yes         overwrite without asking, after the diff
  --dry-run     only show the diff
  --save FOLDER keep each host's capture, to replay later
  --json        print JSON
)",
     R"(  hetq discover
  hetq discover 'ssh://gpu[01-08]' -o site.toml
  hetq discover node.xml
)"},
    {"site", R"(Usage: hetq site COMMAND [OPTION]...
Keep one inventory, the site file, and derive the rest from it.

  import        make a site file from a Slurm, live or saved
  check         find contradictions in it, and drift from Slurm and the hardware
  slurm-conf    generate Slurm's configuration and the submit hook
  docs          generate the site's pages, as Markdown
)",
     R"(  hetq site import -o site.toml
  hetq site check --help
)"},
    {"site import", R"(Usage: hetq site import [OPTION]... [SOURCE]
Print a site file for a Slurm. The source is slurm (the default), ssh://HOST, a
snapshot, a slurm.conf with the gres.conf and topology.conf beside it, a
gres.conf, or the output of `scontrol show node`. --on names it too.

  -o FILE       write it there; a site file keeps what Slurm does not know
  --yes         overwrite without asking, after the diff
  --dry-run     only show the diff
  --json        print JSON
)",
     R"(  hetq site import -o site.toml
  hetq site import /etc/slurm/slurm.conf
)"},
    {"site check", R"(Usage: hetq site check [OPTION]... [SITE]
Find contradictions in a site file, and where Slurm or the hardware differ from
it. Each finding names both sources. With none, nothing is printed to a pipe.
Exit status: 0 if all agrees, 1 for findings, 2 for bad input, 3 if something
could not be compared.

  --on TARGET   slurm (the default, where it is set up), ssh://HOST, a snapshot
                or a slurm.conf; local for this machine's hardware
  --hardware SOURCES
                also compare with these, as `hetq discover` takes them
  --json        print JSON
)",
     R"(  hetq site check site.toml
  hetq site check site.toml --hardware slurm
)"},
    {"site slurm-conf", R"(Usage: hetq site slurm-conf [OPTION]... [SITE]
Generate the nodes, partitions, GRES and topology, as files to Include, with GPU
tags, weights, vendor flags and core affinity. With -o, also write the submit
hook, with which sbatch and srun take needs.

  -o FOLDER     write the files there: the folder of slurm.conf
  --yes         overwrite without asking, after the diff
  --dry-run     only show the diff; exit with 1 if there is one
  --json        print each file's text as JSON
)",
     R"(  hetq site slurm-conf examples/vacc.toml
  hetq site slurm-conf site.toml -o /etc/slurm
)"},
    {"site docs", R"(Usage: hetq site docs [OPTION]... [SITE]
Generate the site's pages for MkDocs or Sphinx: nodes, GPUs, partitions and
access, a decision guide, how to build, tags, and checked example requests.

  -o FOLDER     write the pages there, and not to standard output
  --on TARGET   show the states and tags that this Slurm has now
  --sphinx      list the pages in a toctree, for MyST
  --yes         overwrite without asking, after the diff
  --dry-run     only show the diff; exit with 1 if there is one
  --json        print each page's text as JSON
)",
     R"(  hetq site docs examples/cosma.toml
  hetq site docs site.toml --on slurm -o docs/cluster --yes
)"},
    {"snapshot", R"(Usage: hetq snapshot [OPTION]... FOLDER
Save a Slurm's nodes, partitions, queue, reservations, limits and recent history
in a new folder. --on FOLDER then answers as the cluster would have.

  --anonymise   give users and jobs numbered names, and drop paths and comments
  --json        print JSON)",
     R"(  hetq snapshot monday
  hetq snapshot --on monday --anonymise to-share
)"},
    {"reserve", R"(Usage: hetq reserve [OPTION]... [NAME]
Hold hardware for some users, whose jobs ask for it with --reservation=NAME.
With no NAME, list the reservations.

  --users LIST, --accounts LIST
                whom it is for
  --begin TIME  such as 14:00 or 2027-02-01T09:00. Default: now
  -t LENGTH, --end TIME
                how long it lasts
  -w NODES      which nodes. On one machine, it need not be named
  --gpus N      only that many GPUs of each, with their part of the CPUs and
                memory; not on Slurm
  --delete      remove the reservation
  --json        print JSON)",
     R"(  hetq reserve class --gpus 4 --accounts cs101 --begin 14:00 -t 2:00:00
  hetq reserve --delete class
)"},
    {"compose", R"(Usage: hetq compose [OPTION]... [HOSTS=COUNT]... [default]
Show where each composable pool's GPUs are, and the moves that would serve the
waiting jobs. With counts, plan for that layout instead; once applied, it is the
one that the pool rests in, until you ask for the default.

  --apply       carry the plan out, waiting for hosts to drain if need be
  --watch       keep doing so
  --interval S  seconds between looks at the queue; 10 by default
  --json        print JSON)",
     R"(  hetq compose --on examples/cosma.toml
  hetq compose mad04=3 --on examples/cosma.toml
  hetq compose --watch
)"},
    {"serve", R"(Usage: hetq serve [OPTION]...
Serve a read-only page of which GPUs are free and where a job can run, and
/metrics for Prometheus.

  --listen ADDRESS:PORT
                127.0.0.1:8437 by default. It has no TLS and no login
  --interval S  seconds between reads of the cluster; 30 by default
  --host-name LIST
                names under which a proxy reaches it on loopback
  --models FOLDER
                offer the models of this Hugging Face cache, besides sizes
  --show-names  also show the queue, with users and jobs, and drain reasons)",
     R"(  hetq serve
  hetq serve --on examples/vacc.toml --listen 8000
)"},
    {"rehearse", R"(Usage: hetq rehearse [OPTION]... SITE [COMMAND [ARGUMENT]...]
Start a shell, or one command, in which sbatch, srun and the rest of Slurm's
commands reach a private copy of SITE: a site file, a slurm.conf or a snapshot.
Jobs really run, on this machine. Its nodes are stand-ins, with no GPU behind
them. When the command ends, every job is killed and the copy is removed.

  -A LIST       hold only these accounts; the first is your default
  -Q, --quiet   say nothing before the command starts
)",
     R"(  hetq rehearse examples/cosma.toml
  hetq rehearse examples/vacc.toml -- sbatch --wait examples/hello.sh
)"},
    {"slurm-path", R"(Usage: hetq slurm-path
Print the folder in which hetq answers to sbatch, srun, salloc, squeue, sinfo,
scontrol, scancel, sacct and noderes. They reach this machine's engine, and
hide a real Slurm's commands only where you put the folder before them.
)",
     R"(  PATH=$(hetq slurm-path):$PATH
  $(hetq slurm-path)/squeue
)"},
    {"daemon", R"(Usage: hetq daemon [OPTION]...
Run this machine's engine in the foreground. As root, it serves all users; the
systemd unit does that. A user's own starts by itself on first use, and exits
after five idle minutes.

  --personal    as root, serve only root
  --stop        stop it; running jobs carry on, and waiting ones stay queued
  --site FILE   the site file to read (or set HETQ_SITE)
)",
     R"(  HETQ_HOME=/scratch/me/hetq hetq daemon
  hetq daemon --stop
)"},
});

}  // namespace

std::string version_text() { return "hetq " HETQ_VERSION; }

std::string general_help() {
  return std::string(
             R"(Say what a job needs. hetq finds the GPUs that can run it, says when it will
finish on each, and runs it on this machine or on Slurm.

Usage: hetq COMMAND [OPTION]...

  gpus, nodes   what is there, what is free, and what you may use
  fit           where a request can run and when; or why not, and what can
  submit        queue a batch job, as sbatch does
  run, shell    run a command or a shell as a job, as srun does
  jobs, logs    the queue; a job's output
  why           why a job waits or has failed, and what to change
  toolchain     how to build for a GPU; where a binary can run
  cancel        end jobs
  update, retry change, hold or release jobs; run them again
  usage         GPU hours by user, account and model
  rehearse      try a site's Slurm on this machine, with stand-in nodes
  slurm-path    the folder of sbatch, squeue and the rest for this machine

For operators:
  discover      find the hardware of this machine, or of hosts by ssh
  site          import, check, slurm-conf, docs: one inventory, and all that
                follows from it
  snapshot      save a cluster's state, to use as a target
  drain, resume take a node or one GPU out of service, and put it back
  reserve       hold hardware for some users
  compose       move pooled GPUs to the jobs that wait for them
  serve         a live page of the GPUs, and metrics for Prometheus
  simulate      replay a trace on a real or imagined cluster
  daemon        this machine's engine, in the foreground

Options, before or after the command:)")
      .append(kTargetOptions)
      .append(R"(  --json        print JSON
  --help        explain a command, with examples
  --version

Examples:
  hetq fit --gpus=2 -C 'vram>=80G&fp64'
  hetq submit --gpus=2 -C 'vram>=80G&fp64' job.sh
  hetq gpus --on examples/vacc.toml
)");
}

std::string command_help(std::string_view command) {
  const Page& page = *std::ranges::find(kPages, command, &Page::command);
  return std::string(page.usage)
      .append(page.usage.ends_with('\n') ? "" : kTargetOptions)
      .append(page.takes_needs ? kNeeds : "")
      .append(page.takes_sources ? kSources : "")
      .append("\nExamples:\n")
      .append(page.examples);
}

}  // namespace hetq
