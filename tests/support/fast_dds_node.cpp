// A node on Fast DDS, ROS 2's default transport. It sends grey frames to /fast/image_raw, and
// prints a line for each image of /evlive/image_raw. All its traffic stays on 127.0.0.1.
// Arguments: the domain, "reliable" or "best-effort", the frames' width and height.

#include <fastcdr/Cdr.h>
#include <fastcdr/FastBuffer.h>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastrtps/utils/IPLocator.h>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <iostream>
#include <numeric>
#include <thread>

using namespace eprosima::fastdds::dds;
using eprosima::fastcdr::Cdr;
using eprosima::fastcdr::FastBuffer;
namespace rtps = eprosima::fastrtps::rtps;

struct Image {
  int32_t sec = 0;
  uint32_t nanosec = 0;
  std::string frame_id = "davis";
  uint32_t height = 0, width = 0;
  std::string encoding = "mono8";
  uint8_t is_bigendian = 0;
  uint32_t step = 0;
  std::vector<uint8_t> data;
};

struct ImageType : TopicDataType {
  ImageType() {
    setName("sensor_msgs::msg::dds_::Image_");
    m_typeSize = 1024;
    m_isGetKeyDefined = false;
  }
  bool serialize(void* data, rtps::SerializedPayload_t* payload) override {
    auto& m = *static_cast<Image*>(data);
    FastBuffer buffer(reinterpret_cast<char*>(payload->data), payload->max_size);
    Cdr cdr(buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR);
    cdr.serialize_encapsulation();
    cdr << m.sec << m.nanosec << m.frame_id << m.height << m.width;
    cdr << m.encoding << m.is_bigendian << m.step << m.data;
    payload->length = cdr.getSerializedDataLength();
    return true;
  }
  bool deserialize(rtps::SerializedPayload_t* payload, void* data) override {
    auto& m = *static_cast<Image*>(data);
    FastBuffer buffer(reinterpret_cast<char*>(payload->data), payload->length);
    Cdr cdr(buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR);
    cdr.read_encapsulation();
    cdr >> m.sec >> m.nanosec >> m.frame_id >> m.height >> m.width;
    cdr >> m.encoding >> m.is_bigendian >> m.step >> m.data;
    return true;
  }
  std::function<uint32_t()> getSerializedSizeProvider(void* data) override {
    return [data] { return static_cast<Image*>(data)->data.size() + 128; };
  }
  void* createData() override { return new Image; }
  void deleteData(void* data) override { delete static_cast<Image*>(data); }
  bool getKey(void*, rtps::InstanceHandle_t*, bool) override { return false; }
};

DomainParticipantQos loopback_only() {
  DomainParticipantQos qos;
  auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
  udp->interfaceWhiteList = {"127.0.0.1"};
  qos.transport().use_builtin_transports = false;
  qos.transport().user_transports.push_back(udp);
  // With these two lists given, no multicast address is used.
  rtps::Locator_t here;
  rtps::IPLocator::setIPv4(here, "127.0.0.1");
  qos.wire_protocol().builtin.metatrafficUnicastLocatorList.push_back(here);
  qos.wire_protocol().builtin.initialPeersList.push_back(here);
  return qos;
}

int main(int, char** arguments) {
  auto factory = DomainParticipantFactory::get_instance();
  auto node = factory->create_participant(atoi(arguments[1]), loopback_only());
  TypeSupport type(new ImageType);
  type.register_type(node);
  auto topic = [&](auto name) { return node->create_topic(name, type->getName(), TopicQos()); };

  DataReaderQos reading;
  DataWriterQos writing;
  bool reliable = std::string(arguments[2]) == "reliable";
  reading.reliability().kind = reliable ? RELIABLE_RELIABILITY_QOS : BEST_EFFORT_RELIABILITY_QOS;
  writing.reliability().kind = reading.reliability().kind;
  writing.durability().kind = VOLATILE_DURABILITY_QOS;
  reading.history().depth = writing.history().depth = 10;
  reading.endpoint().history_memory_policy = rtps::PREALLOCATED_WITH_REALLOC_MEMORY_MODE;
  writing.endpoint().history_memory_policy = rtps::PREALLOCATED_WITH_REALLOC_MEMORY_MODE;
  auto reader = node->create_subscriber(SubscriberQos())
                    ->create_datareader(topic("rt/evlive/image_raw"), reading);
  auto writer = node->create_publisher(PublisherQos())
                    ->create_datawriter(topic("rt/fast/image_raw"), writing);

  Image frame, result;
  frame.step = frame.width = atoi(arguments[3]);
  frame.height = atoi(arguments[4]);
  for (int number = 0;; ++number) {
    frame.sec = number / 25;
    frame.nanosec = number % 25 * 40'000'000;
    frame.data.assign(frame.width * frame.height, number % 200);
    writer->write(&frame);
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
    SampleInfo info;
    while (reader->take_next_sample(&result, &info) == ReturnCode_t::RETCODE_OK) {
      if (!info.valid_data) continue;
      std::cout << result.sec * 25 + result.nanosec / 40'000'000 << ' ' << result.encoding << ' '
                << result.width << ' ' << result.height << ' '
                << std::accumulate(result.data.begin(), result.data.end(), 0L) << std::endl;
    }
  }
}
