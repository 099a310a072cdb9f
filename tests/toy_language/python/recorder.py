import toy
from precast.languages.toy.messages import CallDetails

from precast.base.language import CallRecorder
from precast.capture import recording
from precast.capture.arguments import encode_argument
from precast.messages.trace import KernelCall


def record(kernel, *arguments):
    encoded = [encode_argument(argument) for argument in arguments]
    recording.add_step(KernelCall("toy", kernel.operation, encoded, CallDetails(kernel.operation)))


class ToyRecorder(CallRecorder):
    def install(self):
        toy.Kernel.__call__ = record
