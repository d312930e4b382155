import psutil


def test_the_fork_server_has_one_thread_and_holds_little_of_the_libraries(launcher, run_script):
    run_script("import tensorflow as tf; tf.distribute.MultiWorkerMirroredStrategy()", workers=1).succeeded()
    server = psutil.Process(launcher._server.pid)
    assert server.num_threads() == 1
    libraries = [region for region in server.memory_maps() if "libtensorflow" in region.path]
    assert sum(each.rss - each.anonymous for each in libraries) < 0.1 * sum(each.size for each in libraries)


def test_tensorflow_still_has_the_function_that_registers_xlas_kernels(run_script):
    script = """
    import ctypes
    import tensorflow as tf
    from tfmigrate_sync.launch.child import preloading
    tf.distribute.MultiWorkerMirroredStrategy()
    ctypes.CDLL(tf.sysconfig.get_lib() + "/libtensorflow_cc.so.2")[preloading._REGISTER_XLA_KERNELS]
    print("compiled", int(tf.function(lambda x: x * 3, jit_compile=True)(tf.constant(2))))
    """
    assert "compiled 6" in run_script(script, workers=1).succeeded().said("worker 0")
