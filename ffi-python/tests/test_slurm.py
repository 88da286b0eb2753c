"""A Slurm site, given in Python or read from its exports."""

import pickle
import random
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import schedlet as sl
from schedlet.slurm import (
    Account,
    Partition,
    PrioritySettings,
    Qos,
    Site,
    Submission,
    User,
    read_site,
)

FILES = {
    "slurm.conf": """\
ClusterName=hill
AccountingStorageEnforce=associations,limits
PriorityType=priority/multifactor
PriorityFlags=MAX_TRES,NO_FAIR_TREE
PriorityWeightAge=600 PriorityMaxAge=1:00:00
PriorityWeightFairshare=3000
PriorityWeightQOS=100
PriorityWeightTRES=CPU=160,GRES/gpu:a100=5
PriorityCalcPeriod=2
PriorityDecayHalfLife=0
SchedulerParameters=assoc_limit_stop,bf_max_job_test=20,bf_window=60
PreemptType=preempt/qos
TopologyPlugin=topology/none
Licenses=cad:3
NodeName=a[1-2] CPUs=8 RealMemory=8192
NodeName=g CPUs=8 RealMemory=8192 Gres=gpu:2
PartitionName=DEFAULT MaxTime=1-0
PartitionName=gpu Nodes=g QOS=gpus PriorityTier=3 OverSubscribe=FORCE
PartitionName=cpu Nodes=a[1-2] Default=YES DefaultTime=30 \\
    TRESBillingWeights="CPU=1,Mem=2G,License/cad=10"
""",
    "dump.cfg": """\
# A comment
Cluster - 'hill':Fairshare=1:QOS='normal,fast'
Parent - 'root'
User - 'root':Fairshare=1
Account - 'lab':Description='wet: and dry':Fairshare=9:GrpTRES=cpu=12,node=2:MaxJobs=2
Parent - 'lab'
User - 'ann':DefaultAccount='lab':Fairshare=2147483647:MaxSubmitJobs=0
User - 'bo':Fairshare=1:MaxWallDurationPerJob=90
User - 'bo':Partition='gpu':Fairshare=4:DefaultQOS='fast'
""",
    "qos.txt": """\
Name|Priority|GraceTime|Flags|UsageFactor|GrpTRES|MaxTRESPU|MaxJobsPU|GrpTRESMins
normal|1|00:00:00||1.000000||||
fast|4|00:00:00|OverPartQOS,DenyOnLimit|2.000000|cpu=4||1|cpu=600
gpus|0|00:00:00||1.000000|cpu=6|gres/gpu=1||
""",
    "sshare.txt": """\
Account|User|RawUsage
root||60
 root|root|0
 lab||60
  lab|ann|10
  lab|bo|20
  lab|bo|30
""",
}
LISTING = """\
Cluster|Account|User|Partition|Share|GrpTRES|MaxJobs|MaxWall|Def QOS
hill|root|||1||||
hill| root|root||1||||
hill| lab|||9|cpu=12|2||
hill|  lab|ann||parent||2||
hill|  lab|bo||1||2|01:30:00|
hill|  lab|bo|gpu|4||2||fast
"""
CUT_OFF = "a job's points beside age and fair share stop at 2,147,483,648"
NODES = pd.DataFrame({"node": ["n"], "cpu": [8]})


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def tree_of(site):
    each = site.cluster().tree.values()
    return [(it.name, it.parent, it.shares_parent or it.weight, it.usage) for it in each]


def test_the_tree_and_the_settings_are_read(folder):
    site = read_site(folder)
    assert tree_of(site) == [
        ("default", None, 1, 0),
        ("lab", None, 9, 60),
        ("lab/ann", "lab", True, 10),
        ("lab/bo", "lab", 1, 20),
        ("lab/bo/gpu", "lab", 4, 30),
    ]
    assert site.cluster().round_settings == sl.RoundSettings(
        order="multifactor",
        depth=20,
        preempt=False,
        period=120,
        age_weight=600,
        age_max=3600,
        fair_share_weight=3000,
    )
    assert tree_of(pickle.loads(pickle.dumps(site))) == tree_of(site)


def test_an_indented_listing_gives_the_same_tree(folder):
    expected = tree_of(read_site(folder))
    (folder / "dump.cfg").unlink()
    (folder / "assoc-tree.txt").write_text(LISTING)
    site = read_site(folder)
    assert tree_of(site) == expected
    assert site.cluster().limit("MaxWall of user lab/bo")[0].max == 5400
    (folder / "assoc-tree.txt").write_text(LISTING.replace(" ", ""))
    with pytest.raises(sl.InputError, match="does not give the parent of lab"):
        read_site(folder)


def test_all_that_is_not_modelled_is_listed(folder):
    site = read_site(folder)
    assert sorted(map(str, site.unmodelled)) == [
        "Flags=DenyOnLimit (QOS fast)",
        "GrpTRES=node=2 (account lab)",
        "GrpTRESMins=cpu=600 (QOS fast)",
        "MaxSubmitJobs=0 (user lab/ann)",
        "OverSubscribe=FORCE (partition gpu)",
        "PreemptType=preempt/qos (the site)",
        "PriorityFlags=NO_FAIR_TREE (the site)",
        "PriorityWeightTRES=gpu:a100=5 (the site)",
        "SchedulerParameters=bf_window=60 (the site)",
    ]
    assert repr(site).count("not modelled") == site._repr_html_().count("<li>") == 9


def test_a_job_gets_the_defaults_and_its_terms(folder):
    site = read_site(folder)
    job = site.job(Submission("j", "ann", "cpu=5,mem=4G,node=2,license/cad=1", nice=3))
    assert (job.queue, job.priority, job.time_limit) == ("lab/ann", 1, 1800)
    assert (job.rank, job.billing) == (-(25 + 50 - 3), 8 + 10)
    assert job.limits == (
        "GrpTRES cpu of account lab",
        "MaxJobs of account lab for user lab/ann",
        "MaxTime of partition cpu",
    )
    cluster = site.cluster()
    plan = cluster.place(job)
    assert [(it.node, it.amounts["cpu"]) for it in plan.placements] == [("a1", 3), ("a2", 2)]
    assert cluster.resources["cad"].free == 2


def test_a_qos_replaces_the_limits_of_associations_and_partitions(folder):
    terms = read_site(folder).terms(Submission("j", "bo", {"cpu": 2, "gpu": 1}, partition="gpu"))
    assert (terms.queue, terms.priority, terms.billing) == ("lab/bo/gpu", 3, 4)
    assert terms.limits == (
        "GrpTRES cpu of QOS fast",
        "MaxJobsPerUser of QOS fast for bo",
        "MaxTRESPerUser gpu of QOS gpus for bo",
        "MaxTime of partition gpu",
    )
    assert terms.counts_in == (
        "GrpTRES cpu of account lab",
        "MaxJobs of account lab for user lab/bo/gpu",
        "GrpTRES cpu of QOS gpus",
    )


def test_a_priority_has_all_its_terms(folder):
    site, asked = read_site(folder), Submission("j", "ann", "cpu=16,node=2")
    cluster = site.cluster()
    cluster.submit(site.job(asked), now=0)
    for now in [0, 600]:
        cluster.round(now)
    terms = site.priority(asked, cluster)
    assert (terms.age, terms.fair_share, terms.qos) == pytest.approx((100, 2250, 25))
    assert terms.tres["cpu"] == 160
    assert terms.priority == cluster.priority("j").total == 2535


def test_limits_hold_only_where_they_are_enforced(folder):
    site = replace(read_site(folder), enforce_limits=False)
    assert [*site.cluster().limits] == ["MaxTime of partition gpu", "MaxTime of partition cpu"]


def test_a_log_is_replayed_under_the_site(folder):
    site = read_site(folder)
    jobs = pd.DataFrame({"user": "ann", "account": "lab", "submit": [0] * 3, "run_time": 50})
    jobs = jobs.assign(cpu=1, time_limit=60)
    assert sl.replay(jobs, site.scenario()).jobs["start"].tolist() == [0, 0, 50]
    assert sl.replay(jobs, "fcfs", site=folder).jobs["start"].tolist() == [0, 0, 50]
    basic = replace(site, priorities=None, enforce_limits=False)
    assert sl.replay(jobs, site=basic).jobs["start"].tolist() == [0, 0, 0]


def test_reservations_and_nodes_that_were_down_hold_in_a_replay(folder):
    (folder / "reservations.txt").write_text(
        "ReservationName=fix StartTime=2024-03-02T00:00:00 EndTime=2024-03-02T01:00:00\n"
        "   Nodes=n1 Flags=MAINT,DAILY,FLEX Users=root\n\n"
        "ReservationName=own StartTime=2024-03-09T00:00:00 EndTime=2024-03-09T01:00:00\n"
        "   Nodes=n1 Flags= Users=(null) Accounts=lab\n"
    )
    (folder / "reservation-history.txt").write_text(
        "Name|TRES|TimeStart|TimeEnd\nfix|cpu=4|2024-03-01T00:00:00|2024-03-01T02:00:00\n"
    )
    (folder / "events.txt").write_text(
        "NodeName|TimeStart|TimeEnd|State\n|2024-01-01T00:00:00|Unknown|\n"
        "n1|2024-03-03T12:00:00|2024-03-03T15:00:00|DOWN*\n"
    )
    nodes = pd.DataFrame({"node": ["n1"], "cpu": [4]})
    site = replace(read_site(folder), nodes=nodes, enforce_limits=False)
    submit = ["01 00:30", "02 23:59", "03 11:59", "03 12:00", "09 00:30"]
    jobs = pd.DataFrame({"submit": [f"2024-03-{it}" for it in submit], "run_time": 600})
    jobs = jobs.assign(user="ann", account="lab", cpu=1)
    assert (sl.replay(jobs, site=site).jobs["wait"] // 60).tolist() == [90, 61, 0, 180, 30]
    only_own = replace(site, reservations=site.reservations[1:2])
    assert sl.replay(jobs, site=only_own).jobs["wait"].iloc[-1] == 0
    assert sl.replay(jobs.assign(account="x"), site=only_own).jobs["wait"].iloc[-1] == 1800
    assert "Flags=FLEX (reservation fix)" in repr(sl.replay(jobs, site=site))


def test_usage_decays_as_slurms_does():
    settings = PrioritySettings(half_life=120, period=60)
    cluster = Site(NODES, users=[User("ann", "root", usage=1e6)], priorities=settings).cluster()
    for now in [0, 180]:
        cluster.round(now)
    assert cluster.tree["root/ann"].usage == pytest.approx(1e6 * (1 - 0.693 / 120) ** 180, rel=1e-5)


def test_nodes_that_name_no_partition_are_in_those_of_a_variant_too():
    site = replace(Site(NODES, users=[User("ann", "root")]), partitions=[Partition("other")])
    assert site.cluster().place(site.job(Submission("j", "ann"))).node == "n"


def test_odd_names_and_large_shares_fit():
    accounts = [Account("sub", "default"), Account("default", shares=4_000_000_000)]
    tree = Site(NODES, accounts=accounts).cluster().tree
    assert (tree["sub"].parent, tree["default"].weight) == ("default (account)", 0.001)
    assert tree["default (account)"].weight == 4_000_000


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"accounts": [Account("a", "b")]}, "no account 'b'"),
        ({"accounts": [Account("a", "b"), Account("b", "a")]}, "beneath itself"),
        ({"accounts": [Account("a"), Account("a")]}, "account a is given twice"),
        ({"accounts": [Account("a", shares=-1)]}, "shares of account a"),
        ({"accounts": [Account("a", limits={"GrpTres": "cpu=1"})]}, "Did you mean 'GrpTRES'"),
        ({"accounts": [Account("a", limits={"MaxWall": "soon"})]}, "MaxWall of account a"),
        ({"qos": [Qos("q", limits={"MaxJobs": 1})]}, "QOS q cannot have"),
        ({"partitions": [Partition("p", qos="none")]}, "no QOS 'none'"),
        ({"priorities": PrioritySettings(flags=["MAXTRES"])}, "Did you mean 'MAX_TRES'"),
        ({"users": ["ann"]}, "expected User"),
    ],
)
def test_a_mistake_in_a_site_is_named(parts, words):
    with pytest.raises(sl.InputError, match=words):
        Site(NODES, **parts)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("dump.cfg", "Fairshare=9", "Fairshare=many", r"dump.cfg, line 5: Fairshare must be"),
        ("dump.cfg", "cpu=12", "cpu", r"dump.cfg, line 5: .* is not a list"),
        ("dump.cfg", "Parent - 'lab'", "Parent - 'lob'", "no account 'lob'"),
        ("qos.txt", "normal|1|", "normal|", r"qos.txt, line 2: there are 8 cells"),
        ("qos.txt", "|", " ", "export it with -P"),
        ("slurm.conf", "MaxTime=1-0", "MaxTime=long", r"slurm.conf, line 18: MaxTime must be"),
        ("sshare.txt", "|20", "|lots", r"sshare.txt, line 6: RawUsage must be"),
    ],
)
def test_a_mistake_in_a_file_is_placed(folder, name, old, new, words):
    (folder / name).write_text(FILES[name].replace(old, new))
    with pytest.raises(sl.InputError, match=words):
        read_site(folder)


def test_damaged_files_raise_only_our_own_error(folder):
    draw, refused = random.Random(1), 0
    oddities = [
        "",
        "0",
        "-1",
        "nan",
        "1e999",
        "9" * 30,
        "root",
        "'",
        "|",
        "=",
        "\n",
        "\u00b2",
        "1.5",
    ]
    for _ in range(200):
        name = draw.choice([*FILES])
        words = re.split(r"(\W)", FILES[name])
        words[draw.randrange(len(words))] = draw.choice(oddities)
        (folder / name).write_text("".join(words), encoding="utf-8")
        try:
            site = read_site(folder)
            site.cluster().submit(site.job(Submission("j", "bo", partition="gpu")))
        except sl.InputError:
            refused += 1
        (folder / name).write_text(FILES[name])
    assert 20 < refused < 180


def test_a_missing_file_comes_with_its_command(folder):
    (folder / "qos.txt").unlink()
    with pytest.raises(sl.InputError, match="sacctmgr show qos -P"):
        read_site(folder)


@pytest.mark.parametrize(
    "without",
    [[], ["config.txt", "nodes.txt", "partitions.txt", "dump.cfg"], ["dump.cfg", "assoc-tree.txt"]],
)
def test_a_real_sites_priorities_are_those_of_sprio(data, tmp_path, without):
    ignore = shutil.ignore_patterns(*without)
    site = read_site(shutil.copytree(data / "slurm-site/site", tmp_path / "site", ignore=ignore))
    cluster = site.cluster()
    asked = pd.read_csv(tmp_path / "site/sacct.txt", sep="|", dtype=str).set_index("JobID")
    shown = pd.read_csv(tmp_path / "site/sprio.txt", sep=r"\s+")
    assert len(shown) == 3
    for row in shown.itertuples():
        job = asked.loc[str(row.JOBID)]
        where = {"account": job["Account"], "partition": job["Partition"], "qos": job["QOS"]}
        terms = site.priority(
            Submission(0, row.USER, job["ReqTRES"], **where, nice=row.NICE), cluster
        )
        expected = (row.PRIORITY, row.AGE, row.FAIRSHARE, row.JOBSIZE, row[10], row.QOS, row.ASSOC)
        assert terms[:7] == pytest.approx(expected, abs=1)
        assert f"cpu={terms.tres['cpu']:.0f},mem={terms.tres['memory']:.0f}" == row.TRES


def edited(folder, name, more="", old="", new=""):
    (folder / name).write_text(FILES[name].replace(old, new) + more + "\n")
    return read_site(folder)


def placed(site, tres, **keywords):
    return site.cluster().place(site.job(Submission("j", "ann", tres, **keywords))).placements


@pytest.mark.parametrize(
    ("name", "line", "listed"),
    [
        ("slurm.conf", "DefCpuPerGPU=4", ["DefCpuPerGPU=4 (the site)"]),
        ("slurm.conf", "DefMemPerGPU=400", ["DefMemPerGPU=400 (the site)"]),
        ("slurm.conf", "MaxJobCount=100", ["MaxJobCount=100 (the site)"]),
        ("slurm.conf", "SchedulerType=sched/foo", ["SchedulerType=sched/foo (the site)"]),
        ("slurm.conf", "SchedulerType=sched/backfill MaxJobCount=10000 DefMemPerCPU=1", []),
        (
            "slurm.conf",
            "SelectTypeParameters=CR_CPU_Memory",
            ["DefMemPerNode=UNLIMITED (the site)"],
        ),
        (
            "slurm.conf",
            "PriorityWeightAssoc=4000000000",
            [f"PriorityWeight*=4000000265 ({CUT_OFF})"],
        ),
        ("slurm.conf", "Include more.conf", ["Include=more.conf (a file that is missing)"]),
        ("slurm.conf", "DownNodes=a1 State=DOWN", ["DownNodes=a1 (the site)"]),
        ("slurm.conf", "NodeName=x State=DRAIN", ["State=DRAIN (node x)"]),
        ("slurm.conf", "NodeName=x State=FUTURE Weight=5", []),
        ("slurm.conf", "NodeName=DEFAULT Weight=5\nNodeName=x", ["Weight=5 (node x)"]),
        ("slurm.conf", "NodeName=x Gres=io:no_consume:4", ["Gres=io:no_consume:4 (node x)"]),
        ("sshare.txt", "  lab|gone|7\n  lab|idle|0", ["RawUsage=7 (user lab/gone)"]),
        ("sshare.txt", " old||900", ["RawUsage=900 (account old itself)"]),
    ],
)
def test_no_setting_is_dropped_silently(folder, name, line, listed):
    before = read_site(folder).unmodelled
    assert [str(it) for it in edited(folder, name, line).unmodelled if it not in before] == listed


def test_the_states_in_a_listing_of_nodes_are_listed(folder):
    (folder / "nodes.txt").write_text(
        "NodeName=a1\n CPUTot=8\n State=IDLE+DRAIN Weight=3\n\n"
        "NodeName=a2\n CPUTot=8\n State=MIXED Weight=3\n"
    )
    of_nodes = [str(it) for it in read_site(folder).unmodelled if it.where.startswith("node")]
    assert of_nodes == ["State=IDLE+DRAIN (node a1)"]


def test_a_job_without_memory_gets_the_default(folder):
    def mebibytes(tres, **keywords):
        return [it.amounts["memory"] >> 20 for it in placed(site, tres, **keywords)]

    site = edited(folder, "slurm.conf", "DefMemPerCPU=1024", "QOS=gpus", "DefMemPerNode=100")
    assert mebibytes("cpu=5,node=2") == [3072, 2048]
    assert mebibytes("node=2") == [1024, 1024]
    assert mebibytes("cpu=5,mem=7") == [7]
    assert mebibytes("cpu=5", partition="gpu") == [100]
    assert site.terms(Submission("j", "ann", "cpu=5")).billing == 10


@pytest.mark.parametrize(
    "first", ["DefaultAccount=lab", "Fairshare=2", "fairshare='2'", "grptres=cpu=2,gres/gpu:A100=1"]
)
def test_a_dumps_keys_may_be_in_any_case(folder, first):
    limits = edited(folder, "dump.cfg", f"User - 'cy':{first}:maxjobs=3").users[-1].limits
    assert limits.pop("MaxJobs") == 3
    assert limits in ({}, {"GrpTRES": "cpu=2,gres/gpu:A100=1"})


def test_accounts_qos_and_flags_may_be_in_any_case(folder):
    asked = Submission("j", "bo", account="lab", qos="fast", partition="gpu")
    expected = read_site(folder).terms(asked)
    edited(folder, "qos.txt", old="OverPartQOS", new="overpartqos")
    site = edited(folder, "slurm.conf", old="QOS=gpus", new="QOS=GPUs")
    assert site.terms(replace(asked, account="Lab", qos="FAST")) == expected
    site = edited(folder, "dump.cfg", old="Parent - 'lab'", new="Parent - 'Lab'")
    assert site.cluster().tree["lab"].usage == 60


def test_partitions_that_differ_in_case_stay_apart(folder):
    site = edited(folder, "slurm.conf", "PartitionName=GPU Nodes=a2")
    assert [placed(site, "cpu=1", partition=it)[0].node for it in ["gpu", "GPU"]] == ["g", "a2"]
    jobs = pd.DataFrame({"partition": ["GPU", "GPU", "gpu"], "submit": 0, "run_time": 50})
    jobs = jobs.assign(user="ann", account="lab", cpu=5, time_limit=60)
    for scenario in [site.scenario(), sl.Scenario(nodes=folder / "slurm.conf")]:
        assert sl.replay(jobs, scenario).jobs["node"].tolist() == ["a2", "a2", "g"]
    site = edited(folder, "slurm.conf", 'PartitionName=GPU Nodes=""')
    assert not site.cluster().plan(site.job(Submission("j", "ann", partition="GPU")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("start", ["", "\n", "#\u00ab", " "])
def test_a_dump_is_read_in_each_encoding(folder, encoding, start):
    text = start + FILES["dump.cfg"] + "User - 'jos\u00e9'\n"
    (folder / "dump.cfg").write_bytes(text.encode(encoding))
    assert read_site(folder).users[-1].name == "jos\u00e9"


def test_a_submission_takes_the_forms_that_slurm_does(folder):
    site = read_site(folder)
    for endless in ["UNLIMITED", "infinite", "0", float("inf")]:
        assert site.job(Submission("j", "ann", time_limit=endless)).time_limit is None
    assert placed(site, "gres/gpu=1", partition="cpu,gpu")[0].node == "g"


@pytest.mark.parametrize("gres", ["gpu:a100:2", "gpu:t4:1,gpu:a100:2"])
def test_a_submission_may_name_a_gpus_model(folder, gres):
    more = f"NodeName=h[1-2] CPUs=8 Gres={gres}\nPartitionName=all Nodes=ALL"
    site = edited(folder, "slurm.conf", more, "gpu:2", "gpu:t4:2")
    for tres, nodes in [
        ("gres/gpu:a100=2", ["h1"]),
        ("gres/gpu=2,gres/gpu:A100=2", ["h1"]),
        ("gres/gpu:a100=4,node=2", ["h1", "h2"]),
    ]:
        each = placed(site, tres, partition="all")
        assert [(it.node, len(it.devices)) for it in each] == [(node, 2) for node in nodes]
    with pytest.raises(sl.InputError, match="no GPU of the model 'h100'"):
        placed(site, "gres/gpu:h100=1")


@pytest.mark.parametrize("column", ["user", "account", "qos", "partition"])
def test_what_the_site_has_since_removed_is_replayed_and_noted(folder, column):
    jobs = pd.DataFrame({"user": "ann", "account": "lab", "submit": [0], "run_time": 50, "cpu": 1})
    result = sl.replay(jobs.assign(**{column: "old"}), site=folder)
    assert result.jobs["start"].tolist() == [0]
    assert any("that the site lacks" in it and it.endswith(": old.") for it in result.notes)


def test_a_departed_user_keeps_to_the_accounts_limits_and_a_log_need_name_no_account(folder):
    jobs = pd.DataFrame({"user": "gone", "submit": [0] * 3, "run_time": 50, "cpu": 1})
    site = replace(
        read_site(folder),
        accounts=[Account("lab", limits={"MaxJobs": 1})],
        users=[User("ann", "lab")],
    )
    assert sl.replay(jobs.assign(account="lab"), site=site).jobs["start"].tolist() == [0, 50, 100]
    assert sl.replay(jobs.assign(user="ann"), site=site).jobs["queue"].tolist() == ["lab/ann"] * 3
    assert sl.replay(jobs.drop(columns="user"), site=site).summary["finished"] == 3


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("dump.cfg", "Cluster - 'dale'", "line 10: a second cluster, dale"),
        ("slurm.conf", "PriorityWeightAge=4000000000", "PriorityWeightAge and .* at most 3,000,"),
        ("slurm.conf", "SchedulerParameters=bf_max_job_test=0", "bf_max_job_test must be"),
    ],
)
def test_a_message_names_the_cause(folder, name, line, words):
    with pytest.raises(sl.InputError, match=words):
        edited(folder, name, line)


def test_weights_and_usage_that_are_too_large_are_called_so():
    with pytest.raises(sl.InputError, match="age_weight and fair_share_weight may add up"):
        sl.Cluster(round_settings=sl.RoundSettings(age_weight=3 * 10**9))
    cluster = sl.Cluster(round_settings=sl.RoundSettings(age_weight=3 * 10**9 - 10_000))
    cluster.set_usage("default", 9.9e96)
    with pytest.raises(sl.InputError, match="usage must be finite and below 1e"):
        cluster.set_usage("default", 1e300)


def test_a_replay_says_that_a_limit_kept_a_job_out(folder):
    jobs = pd.DataFrame({"user": "bo", "account": "lab", "submit": [0], "run_time": 50, "cpu": 1})
    result = sl.replay(jobs.assign(time_limit=6000), read_site(folder).scenario())
    assert "a cap or a limit never allows it" in "".join(result.notes)
