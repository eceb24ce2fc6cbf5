val tflite: String = "2.9.0" // für ältere Geräte

dependencies {
    implementation("androidx.core:core-ktx:1.12.0")
    // implementation("com.google.ai.edge.litert:litert:1.0.1")
    implementation("org.tensorflow:tensorflow-lite:${tflite}") {
        exclude(group = "org.tensorflow", module = "tensorflow-lite-select-tf-ops")
    }
}
