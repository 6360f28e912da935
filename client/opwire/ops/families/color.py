"""Color spaces, and adjustments of color."""

from opwire.composites import color
from opwire.ops.api import declare

declare("RgbToGrayscale", color.rgb_to_grayscale)
declare("RgbToHsv", color.rgb_to_hsv, tensorflow="RGBToHSV")
declare("HsvToRgb", color.hsv_to_rgb, tensorflow="HSVToRGB")
declare("AdjustHue", color.adjust_hue, tensorflow="AdjustHue")
declare("AdjustSaturation", color.adjust_saturation, tensorflow="AdjustSaturation")
declare("AdjustContrast", color.adjust_contrast_v2, tensorflow="AdjustContrastv2")
declare("AdjustContrastV1", color.adjust_contrast)
