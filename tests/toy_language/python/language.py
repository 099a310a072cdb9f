from precast.base.language import Language

LANGUAGE = Language(
    name="toy",
    jobs={"toy.compile": "precast.languages.toy.compiler:compile_kernel"},
    recorder="precast.languages.toy.recorder:ToyRecorder",
    package="toy",
)
