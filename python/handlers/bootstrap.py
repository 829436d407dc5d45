import sys

sys.path[:] = filter(None, sys.path)
with open(3, "rb", closefd=False) as server:
    settings = __import__("json").loads(server.readline())
for name, source in settings.pop("modules"):
    sys.modules[name] = type(sys)(name)
    exec(compile(source, "<clary>", "exec"), vars(sys.modules[name]))
sys.modules["clary_worker"].main(settings)
