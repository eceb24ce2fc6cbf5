name: camera_app
description: Café camera

dependencies:
  flutter:
    sdk: flutter
  # tflite_flutter: ^0.12.1
  tflite_flutter: ^0.10.1 # pinned for now
