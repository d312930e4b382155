from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job


def test_a_conversions_own_counts_are_the_defaults(write_script):
    write_script("def start(strategy, workers, ps): pass", "cluster.py")
    script = write_script("""
        import cluster, tensorflow as tf
        cluster.start(tf.distribute.ParameterServerStrategy, workers=3, ps=2)
    """)
    assert plan_job(Job(script)).counts == {"chief": 1, "ps": 2, "worker": 3}
    assert plan_job(Job(script, workers=4)).counts == {"chief": 1, "ps": 2, "worker": 4}
