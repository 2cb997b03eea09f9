from rsframe.axial import AxialBoundary, AxialPrior
from rsframe.backend import Backend, Stream
from rsframe.boundary import Boundary
from rsframe.prior import PriorFamily
from rsframe.noise import Noise, RadialNoise
from rsframe.derived_noise import Truncated
from rsframe.evidence import *
from rsframe.registry import hookimpl
from rsframe.classifier import *
from rsframe.certifiers.best import Best
from rsframe.certifiers.grid import GridNC
from rsframe.certifiers.nc import NC
from rsframe.certifiers.ncp import NCP
from rsframe.certifiers.pc import *
from rsframe.sampling.torch_classifier import TorchClassifier
